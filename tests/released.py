"""Assay's releases, taken from this repository's history."""

import io
import tarfile

import pytest

from frozen.git import git, git_bytes
from frozen.paths import CODE

COMMITS = {"0.1.0": "c2e84a8", "0.2.0": "44518b6"}


def unpack_release(folder, version="0.1.0"):
    commit = COMMITS[version]
    if not git(CODE, "rev-parse", "--verify", f"{commit}^{{commit}}", check=False):
        pytest.skip(f"this clone lacks commit {commit}, Assay {version}: `git fetch --unshallow` brings it")
    with tarfile.open(fileobj=io.BytesIO(git_bytes(CODE, "archive", commit))) as archive:
        archive.extractall(folder, filter="data")
    return folder
