"""Which files a path stands for, and what their paths say about them."""

import fnmatch
import glob
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

from frozen.errors import AssayError, MissingLog

MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"
BOOKKEEPING = re.compile(r"_SUCCESS|_temporary|_(spark_|common_)?metadata|_(started|committed)_\d+")
SIDECAR = re.compile(
    r"(?i).*(manifest|\.(metadata|crc|md5|sha256)|_\$folder\$)"
    r"|manifest(-summary)?\.json|[\da-f-]{36}-manifest\.csv"
    r"|readme(\.\w+)?|thumbs\.db|desktop\.ini"
)
"""What Redshift, Athena, Hadoop and people leave beside the parts of a table."""
TABLE_FORMATS = {
    "_delta_log": "a Delta",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json*": "an Iceberg",
    "snapshot/snapshot-[0-9]*": "a Paimon",
}
"""What marks the top folder of each."""
TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson"}


def find(folder: Path, pattern: Path, spec_path: Path) -> list[Path]:
    """Return the files and folders that a path or glob in a spec names."""
    pattern = pattern.expanduser()
    if (folder / pattern).exists():
        return [_absolute(folder / pattern)]

    matches = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207 (may be absolute)
    paths = [
        _absolute(folder / match) for match in sorted(matches) if not _is_bookkeeping(Path(match), pattern)
    ]
    paths = _without_sidecars(paths)
    if not paths:
        raise MissingLog(f"{spec_path} names {pattern}, but there is no such file: {folder / pattern}")
    # `**` matches a folder as well as all that is in it.
    return [path for path in paths if path.is_file() or "**" not in str(pattern)]


def covers(pattern: Path, path: Path) -> bool:
    """Return whether a file, folder or glob in a spec would take in this path. Both are absolute."""
    if "**" in str(pattern):
        return fnmatch.fnmatchcase(str(path), str(pattern).replace("**/", "*"))
    return any(each == pattern or each.match(str(pattern)) for each in (path, *path.parents))


def _is_bookkeeping(match: Path, pattern: Path) -> bool:
    """Return whether a wildcard, and not the user, has named one of Spark's own files or folders."""
    return any(BOOKKEEPING.fullmatch(part) for part in match.parts if part not in pattern.parts)


def parts(path: Path) -> list[Path]:
    """Return the file itself, or every part of a table that is a folder.

    Spark and Hive leave empty parts, and markers whose names begin with a dot or an underscore.
    """
    if not path.exists():
        raise AssayError(f"There is no such file: {path}")
    # A table format holds no rows as text, so such a file was put there by hand.
    if not TEXT_SUFFIXES.intersection(path.suffixes):
        for parent in path.resolve().parents:
            _refuse_table_format(parent)
    if not path.is_dir():
        return [path]

    found = []
    for folder, inner, names in os.walk(path, followlinks=True):
        _refuse_table_format(Path(folder))
        inner[:] = [name for name in inner if "=" in name or name[0] not in "._"]
        found += [Path(folder, name) for name in names if name[0] not in "._"]
    filled = _without_sidecars(sorted(file for file in found if file.stat().st_size))
    if not filled:
        raise AssayError(f"The folder {path} holds no data file.")
    return filled


def _refuse_table_format(folder: Path) -> None:
    for marker, name in TABLE_FORMATS.items():
        if (folder / marker.partition("/")[0]).is_dir() and any(folder.glob(marker)):
            raise AssayError(
                f"{folder} is {name} table, whose files also hold rows that were replaced or deleted. "
                "Export its present rows as plain Parquet, to a folder outside it."
            )


def _without_sidecars(paths: list[Path]) -> list[Path]:
    """Return the data files among the paths. One that a manifest beside it leaves out is refused."""
    sidecars = {path for path in paths if SIDECAR.fullmatch(path.name) and path.is_file()}
    data_files = [path for path in paths if path not in sidecars]

    # UNLOAD names its parts and its manifest by one prefix, and overwrites without clearing.
    for folder in {path.parent for path in data_files}:
        listed = {manifest: _listed_in(manifest) for manifest in folder.glob("*manifest")}
        current = set().union(*listed.values())
        for manifest, names in listed.items():
            prefix = manifest.name.removesuffix("manifest")
            own = [path for path in data_files if path.parent == folder and path.name.startswith(prefix)]
            stale = [path for path in own if path.name not in current and path.is_file()]
            if stale and names.intersection(path.name for path in own):
                raise AssayError(
                    f"{manifest} does not list {stale[0].name}, which may be left from an earlier export. "
                    "Remove that file if so, and otherwise the manifest."
                )
    return data_files


def _listed_in(manifest: Path) -> set[str]:
    """Return the names of the files in one of Redshift's manifests. Empty for any other file."""
    try:
        return {entry["url"].rpartition("/")[2] for entry in json.loads(manifest.read_bytes())["entries"]}
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def partition_columns(file: Path) -> dict[str, str | None]:
    """Return the columns in a path such as `dt=2024-03-01/site=web/part-0.parquet`."""
    columns: dict[str, str | None] = {}
    for folder in file.parents:
        name, equals, value = folder.name.partition("=")
        if not (name and equals):
            break
        columns = {unquote(name): None if value in ("", MISSING_PARTITION) else unquote(value)} | columns
    return columns


def _absolute(path: Path) -> Path:
    """Return the absolute path. A link to a file keeps its own name, which says how to read it."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
