"""No file that holds rows may be readable by more people than the log is.

A workspace remembers that its log is private in the mode of `runs/`, so that holds once the log is gone too.
"""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from frozen.errors import AssayError

RUNS = "runs"
FOLDERS_OF_ROWS = (RUNS, "out", ".assay", ".dvc/tmp", ".dvc/cache")
"""DVC gives the files that it caches a mode of its own, so their folders are closed as well."""
GROUP, OTHERS = 0o070, 0o007


def protect(home: Path, files: Sequence[Path]) -> None:
    """Close the workspace's rows, and all that this process creates, to anyone who cannot read `files`."""
    closed = excess(files, home / RUNS)
    _tighten_umask(closed)
    if closed:
        (home / RUNS).mkdir(exist_ok=True)
    for name in FOLDERS_OF_ROWS:
        _close(home / name, excess(files, home / name))
    follow(home)


def follow(home: Path) -> None:
    """Keep what this process creates as private as the workspace's runs are."""
    if (home / RUNS).exists():
        _tighten_umask(closed_to(home / RUNS))


def protect_cache(cache: Path, home: Path, files: Sequence[Path]) -> None:
    """Close DVC's cache too. One outside the workspace may serve others, so that is left to its owner."""
    closed = excess(files, cache)
    if not closed:
        return
    cache.mkdir(0o777 & ~closed, parents=True, exist_ok=True)
    if cache.resolve().is_relative_to(home.resolve()):
        _close(cache, closed)

    readers = [None, cache.stat().st_gid] if closed & GROUP else [None]
    if any(_may_read(cache, group, beside=home) for group in readers):
        raise AssayError(
            f"DVC would copy the log's rows to its cache, {cache}, which more people can read than the log. "
            f"Close it with `{_command(closed)}`, or give this workspace a cache of "
            "its own: `dvc cache dir --local .dvc/cache`"
        )


def restrict(output: Path, closed: int) -> None:
    """Take these permission bits from a file, or from a folder and all that it holds."""
    for path in (output, *output.rglob("*")):
        if not path.is_symlink():
            _close(path, closed)


def excess(files: Sequence[Path], place: Path) -> int:
    """Return the permission bits that would let a new file in `place` be read by more people than `files`."""
    files = [file for file in files if file.exists()]
    if all(_may_read(file, None, place) for file in files):
        return 0
    folder = next(filter(Path.exists, (place, *place.resolve().parents))).stat()
    group = folder.st_gid if folder.st_mode & stat.S_ISGID else os.getegid()
    return OTHERS if all(_may_read(file, group, place) for file in files) else GROUP | OTHERS


def closed_to(path: Path) -> int:
    """Return the permission bits of the group, and of others, if they have no right at all to this."""
    mode = path.stat().st_mode
    return sum(people for people in (GROUP, OTHERS) if not mode & people)


def _may_read(path: Path, group: int | None, beside: Path) -> bool:
    """Return whether someone whose only group is `group` may read it, if they can get to `beside`."""
    path, beside = path.resolve(), beside.resolve()
    on_the_way = [folder for folder in path.parents if not beside.is_relative_to(folder)]
    for each in (path, *on_the_way):
        found = each.stat()
        needed = stat.S_IXOTH if stat.S_ISDIR(found.st_mode) else stat.S_IROTH
        rights = found.st_mode >> 3 if found.st_gid == group else found.st_mode
        if not rights & needed:
            return False
    return True


def _tighten_umask(closed: int) -> None:
    os.umask(os.umask(GROUP | OTHERS) | closed)


def _close(path: Path, closed: int) -> None:
    if not (path.exists() and path.stat().st_mode & closed):
        return
    try:
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~closed)
    except PermissionError:
        raise AssayError(
            f"{path} holds rows, and more people can read it than the log. Ask its owner to type "
            f"`{_command(closed)} {path}`"
        ) from None


def _command(closed: int) -> str:
    return "chmod go-rwx" if closed & GROUP else "chmod o-rwx"
