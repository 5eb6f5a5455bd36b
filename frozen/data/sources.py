"""Which files a path stands for, and what their paths say about them."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from frozen.errors import AssayError

MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"
BOOKKEEPING = re.compile(r"_SUCCESS|_temporary|_(spark_|common_)?metadata|_(started|committed)_\d+")
TRANSACTION_LOGS = {"_delta_log", ".hoodie"}


def find(folder: Path, pattern: Path, spec_path: Path) -> list[Path]:
    """The files and folders that a path or glob in a spec names."""
    pattern = pattern.expanduser()
    if (folder / pattern).exists():
        return [_absolute(folder / pattern)]

    matches = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207 (may be absolute)
    paths = [
        _absolute(folder / match) for match in sorted(matches) if not _is_bookkeeping(Path(match), pattern)
    ]
    if not paths:
        raise AssayError(f"{spec_path} names {pattern}, but there is no such file: {folder / pattern}")
    # `**` matches a folder as well as all that is in it.
    return [path for path in paths if path.is_file() or "**" not in str(pattern)]


def _is_bookkeeping(match: Path, pattern: Path) -> bool:
    """Whether a wildcard, and not the user, has named one of Spark's own files or folders."""
    return any(BOOKKEEPING.fullmatch(part) for part in match.parts if part not in pattern.parts)


def parts(path: Path) -> list[Path]:
    """The file itself, or every part of a table that is a folder.

    Spark and Hive leave empty parts, and markers whose names begin with a dot or an underscore.
    """
    if not path.exists():
        raise AssayError(f"There is no such file: {path}")
    if not path.is_dir():
        return [path]

    found = []
    for folder, inner, names in os.walk(path, followlinks=True):
        if TRANSACTION_LOGS.intersection(inner):
            raise AssayError(
                f"{folder} is a Delta or Hudi table, whose folder also holds rows that were deleted. "
                "Export its present rows as plain Parquet."
            )
        inner[:] = [name for name in inner if "=" in name or name[0] not in "._"]
        found += [Path(folder, name) for name in names if name[0] not in "._"]
    filled = sorted(file for file in found if file.stat().st_size)
    if not filled:
        raise AssayError(f"The folder {path} holds no data file.")
    return filled


def partition_columns(file: Path) -> dict[str, str | None]:
    """The columns in a path such as `dt=2024-03-01/site=web/part-0.parquet`."""
    columns: dict[str, str | None] = {}
    for folder in file.parents:
        name, equals, value = folder.name.partition("=")
        if not (name and equals):
            break
        columns = {unquote(name): None if value in ("", MISSING_PARTITION) else unquote(value)} | columns
    return columns


def _absolute(path: Path) -> Path:
    """A link keeps its own name, which says how to read it."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
