"""Finding the code that made a run in the workspace's own git history.

A run folder may come from anyone, so it supplies only the digest of the pins. Experiment refs and
remote branches may come from anyone too, and are not searched.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent.workspace import PINNED
from frozen import scratch
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.git import git, git_bytes
from frozen.guard import pins
from frozen.paths import CODE

OWN_HISTORY = ("HEAD", "--branches", "--tags")


def find_commit(home: Path, digest: str, likely: str) -> str:
    """Return a commit whose pins have this digest: the `likely` one, if it is ours and fits."""
    commits = git(home, "rev-list", "--full-history", *OWN_HISTORY, "--", pins.MANIFEST, check=False).split()
    if likely in git(home, "rev-list", *OWN_HISTORY, check=False).split():
        commits.insert(0, likely)

    for commit in commits:
        try:
            if pins.digest_of(_committed_pins(home, commit)) == digest:
                return commit
        except (AssayError, ValueError):
            continue  # the pins were deleted or damaged in this commit

    cure = f"Fetch a branch that has commit {likely[:12]}, or verify in the workspace that made the run"
    if git(home, "rev-parse", "--is-shallow-repository", check=False) == "true":
        cure = "This clone is shallow: `git fetch --unshallow` brings the rest"
    raise AssayError(f"this repository's history lacks the code that made the run (pins {digest}). {cure}")


@contextmanager
def pinned_code(home: Path, digest: str, likely: str) -> Iterator[Path]:
    """Yield a folder with the frozen/, stages/ and dvc.yaml that have this digest: today's, or a copy."""
    if pins.verify() == digest:
        yield CODE
        return

    commit = find_commit(home, digest, likely)
    wanted = {pins.MANIFEST, *_committed_pins(home, commit)["files"]}
    committed = git(home, "ls-tree", "-r", "-z", "--name-only", commit, *PINNED).split("\0")
    with scratch.folder("code") as folder:
        for name in (name for name in committed if name in wanted or name.startswith(pins.UNPINNED)):
            write_atomic(folder / name, git_bytes(home, "cat-file", "blob", f"{commit}:{name}"))
        try:
            pins.verify(folder)
        except AssayError:
            raise AssayError(f"commit {commit[:12]} has the run's pins, but not the code they name") from None
        yield folder


def _committed_pins(home: Path, commit: str) -> pins.Pins:
    found: pins.Pins = json.loads(git_bytes(home, "cat-file", "blob", f"{commit}:{pins.MANIFEST}"))
    return found
