"""A log that must never lose a line, in any clone: looks, retests and the candidates that were tried.

The workspace's own file is ignored by git, so no checkout can take a line back. Each line is also a small
file under runs/.record, which the user commits. Files that are only ever added cause no merge conflict.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from frozen.files import append_line, read_lines, write_atomic

SHARED = Path("runs/.record")


@contextmanager
def locked(home: Path, log: Path) -> Iterator[None]:
    (home / log).parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home / log.with_suffix(".lock")):
        yield


def read(home: Path, log: Path) -> list[bytes]:
    """Return this workspace's lines, and then any that only git has brought."""
    shared = (file.read_bytes().strip() for file in sorted((home / SHARED / log.stem).glob("*.json")))
    return list(dict.fromkeys([*read_lines(home / log), *shared]))


def append(home: Path, log: Path, line: str) -> None:
    share(home, log)  # so that a colleague's lines keep their place before this one
    append_line(home / log, line)
    share(home, log)


def share(home: Path, log: Path) -> None:
    """Give the workspace's own file and the shared folder each the lines that only the other has."""
    own, folder = set(read_lines(home / log)), home / SHARED / log.stem
    shared = {file.stem.partition("-")[2] for file in folder.glob("*.json")}
    for place, line in enumerate(read(home, log), 1):
        digest = hashlib.sha256(line).hexdigest()[:12]
        if line not in own:
            append_line(home / log, line.decode())
        if digest not in shared:
            write_atomic(folder / f"{place:05}-{digest}.json", line + b"\n")
