"""Calling git."""

import os
import subprocess
from pathlib import Path

from frozen.errors import AssayError

IDENTITY = {"user.name": "Assay", "user.email": "assay@localhost"}


def git(folder: Path, *arguments: str | Path, check: bool = True) -> str:
    environment = {
        key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_INDEX_FILE")
    }
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, env=environment)
    if check and done.returncode:
        raise AssayError(f"git {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip() if not done.returncode else ""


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
