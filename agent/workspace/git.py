"""Calling git."""

import os
import subprocess
from pathlib import Path

from frozen.errors import AssayError

IDENTITY = {"user.name": "Assay", "user.email": "assay@localhost"}
OTHER_REPOSITORY = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def git(folder: Path, *arguments: str | Path, check: bool = True) -> str:
    """Git's output as text. Without `check`, a failure gives an empty string."""
    return os.fsdecode(git_bytes(folder, *arguments, check=check)).strip()


def git_bytes(folder: Path, *arguments: str | Path, check: bool = True) -> bytes:
    environment = {key: value for key, value in os.environ.items() if key not in OTHER_REPOSITORY}
    command: list[str | Path] = ["git", "-C", folder, *NO_HOOKS, *arguments]
    # In a session of its own, git outlives a kill of our process group, and so leaves no lock behind.
    done = subprocess.run(command, capture_output=True, env=environment, start_new_session=True)
    if check and done.returncode:
        raise AssayError(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return b"" if done.returncode else done.stdout


def head(home: Path) -> str:
    """The commit that experiments hang from."""
    commit = git(home, "rev-parse", "--verify", "HEAD", check=False)
    if not (commit and (home / ".git").exists()):
        raise AssayError(
            f"DVC keeps experiments in git, and {home} has no commit of its own. "
            "Run there: git init && git add -A && git commit -m Start"
        )
    return commit


def ensure_identity(folder: Path) -> None:
    """DVC commits each experiment, which fails where git has no name to commit under."""
    for key, value in IDENTITY.items():
        if not git(folder, "config", key, check=False):
            git(folder, "config", key, value)
