"""Assay 0.1.0, taken from this repository's history."""

import io
import tarfile

import pytest

from agent.workspace.git import git, git_bytes
from frozen.paths import CODE

COMMIT = "c2e84a8"


def unpack_release(folder):
    if not git(CODE, "rev-parse", "--verify", f"{COMMIT}^{{commit}}", check=False):
        pytest.skip(f"this clone lacks commit {COMMIT}, the first release: `git fetch --unshallow` brings it")
    with tarfile.open(fileobj=io.BytesIO(git_bytes(CODE, "archive", COMMIT))) as archive:
        archive.extractall(folder, filter="data")
    return folder
