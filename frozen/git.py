"""Calling git."""

import os
import shlex
import subprocess
from pathlib import Path

from frozen import scratch
from frozen.errors import AssayError

IDENTITY = {"user.name": "Assay", "user.email": "assay@localhost"}
OTHER_REPOSITORY = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "core.autocrlf": "false",
    "core.safecrlf": "false",
    "core.fsmonitor": "false",
    "commit.gpgSign": "false",
    "init.defaultObjectFormat": "sha1",  # DVC's git libraries read no other
    "init.defaultRefFormat": "files",
    "protocol.file.allow": "always",
}
"""What Assay's own calls use in place of the user's settings, which could break a run."""


def git(folder: Path, *arguments: str | Path, check: bool = True) -> str:
    """Run git, and return its output as text. Without `check`, a failure gives an empty string."""
    return os.fsdecode(git_bytes(folder, *arguments, check=check)).strip()


def git_bytes(folder: Path, *arguments: str | Path, check: bool = True) -> bytes:
    environment = {key: value for key, value in os.environ.items() if key not in OTHER_REPOSITORY}
    settings = [word for key, value in SETTINGS.items() for word in ("-c", f"{key}={value}")]
    command: list[str | Path] = ["git", "-C", folder, *settings, *arguments]
    # In a session of its own, git outlives a kill of our process group, and so leaves no lock behind.
    done = subprocess.run(command, capture_output=True, env=environment, start_new_session=True)
    if check and done.returncode:
        complaint = f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}"
        raise AssayError(scratch.full_disk(folder) or complaint)
    return b"" if done.returncode else done.stdout


def head(home: Path) -> str:
    """Return the commit that experiments hang from."""
    if (home / ".git").exists():
        _check_access(home)
    commit = git(home, "rev-parse", "--verify", "HEAD", check=False)
    if not (commit and (home / ".git").exists()):
        raise AssayError(
            f"DVC keeps experiments in git, and {home} has no commit of its own. "
            "Run there: git init && git add -A && git commit -m Start"
        )
    return commit


def _check_access(home: Path) -> None:
    """Raise, with the cure, if git refuses this folder or its .git as another user's."""
    try:
        git(home, "rev-parse", "--git-dir")
        git(home, "ls-remote", home, "HEAD")
    except AssayError as error:
        if "safe.directory" not in str(error):
            raise
        cures = [
            f"git config --global --add safe.directory {shlex.quote(str(path))}"
            for path in (home, home / ".git")
        ]
        said = str(error).splitlines()[0]
        raise AssayError(f"{said}. If you trust its owner, type both `{cures[0]}` and `{cures[1]}`") from None


def ensure_identity(folder: Path) -> None:
    """Give git a name to commit under if it has none, since DVC commits each experiment."""
    for key, value in IDENTITY.items():
        if not git(folder, "config", key, check=False):
            git(folder, "config", key, value)
