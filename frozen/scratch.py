"""Temporary folders, which hold rows of the log and must not outlive a process that is killed.

The process that makes one keeps a lock in it. The system releases a lock however its holder ends, so
whoever can take it knows that the folder is abandoned.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "assay-"
LOCK = "in-use.lock"
FILES = "files"
SET_ASIDE = "set-aside"
LOW_DISK_BYTES = 32 << 20


@contextmanager
def folder(purpose: str, parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder that only this user can read, in `parent` or the system's temporary folder."""
    sweep(parent)
    top = Path(tempfile.mkdtemp(prefix=f"{PREFIX}{purpose}-", dir=parent)).resolve()
    with (top / "not-yet-locked").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (top / "not-yet-locked").rename(top / LOCK)
            (top / ".gitignore").write_text("*\n")
            (top / FILES).mkdir()
            yield top / FILES
        finally:
            _remove(top)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to fill, which takes the place of the file or folder `target` if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with folder("output", target.parent) as files:
        draft = files / target.name
        yield draft

        # One rename cannot replace a folder. If the second never comes, `_remove` puts the old one back.
        if target.is_dir():
            (files.parent / SET_ASIDE).mkdir()
            target.rename(files.parent / SET_ASIDE / target.name)
        draft.replace(target)


def sweep(parent: Path | None = None) -> None:
    """Remove the abandoned folders in `parent`, or in the system's temporary folder."""
    for top in Path(parent or tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):  # it is in use, or is none of ours
            if top.lstat().st_uid == os.getuid() and not top.is_symlink():
                with (top / LOCK).open("r+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(top)


def full_disk(*places: Path) -> str | None:
    """Return a message if the disk under any of these has no room. Libraries blame other things for that."""
    for place in filter(Path.exists, places):
        disk = os.statvfs(place)
        has_no_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < LOW_DISK_BYTES
        has_no_inodes = disk.f_files > 0 and disk.f_favail == 0
        if has_no_bytes or has_no_inodes:
            return f"the disk that holds {place} is full. Free some space, and repeat the command"
    return None


def _remove(top: Path) -> None:
    for earlier in top.glob(f"{SET_ASIDE}/*"):
        if not (top.parent / earlier.name).exists():
            earlier.rename(top.parent / earlier.name)

    # The lock goes last, so that a removal that is cut short is finished by the next sweep.
    for part in (FILES, SET_ASIDE):
        shutil.rmtree(top / part, ignore_errors=True)
    shutil.rmtree(top, ignore_errors=True)
