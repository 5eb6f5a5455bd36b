"""A spec that is given as a dict, perhaps with DataFrames, as the files that the commands read."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assay.commands import AssayError, StrPath

SpecLike = StrPath | Mapping[str, Any]
TABLES = ("log", "random_log", "file")
OWNER_ONLY = 0o700
"""No one else could read the frames, so no one else may read their files."""


def check(spec: object) -> None:
    if not isinstance(spec, str | os.PathLike | Mapping):
        raise AssayError(
            f"a {type(spec).__name__} is not a spec. Give a dict that says what the columns mean, such as "
            '{"log": frame, "user": "user_id", "item": "item_id", "time": "shown_at", "label": "clicked", '
            '"split": {"valid": "-14d", "test": "-7d"}}'
        )


def as_dataset(spec: SpecLike, home: Path) -> str:
    """Return what `--dataset` takes. A dict is written to the workspace's `data/`, which git ignores."""
    check(spec)
    if not isinstance(spec, Mapping):
        return str(Path(spec).resolve() if Path(spec).exists() else spec)

    spec = {"name": "log", **spec}
    folder = home / "data/from-python" / (re.sub(r"\W+", "-", str(spec["name"]))[:60] or "log")
    folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    file = folder / "dataset.yaml"
    file.write_text(json.dumps(_with_files(spec, folder), indent=2, default=str, ensure_ascii=False), "utf-8")
    return str(file.relative_to(home))


def _with_files(value: Any, folder: Path, is_table: bool = False) -> Any:
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        return _write(value, folder)
    if isinstance(value, list | tuple):
        return [_with_files(each, folder, is_table) for each in value]
    if is_table:
        if not isinstance(value, str | os.PathLike):
            raise AssayError(f"a table must be a path or a pandas DataFrame, not a {type(value).__name__}")
        return str(Path(value).expanduser().absolute())
    if not isinstance(value, Mapping):
        return value
    # The keys under these are the user's own columns, which may be called `log` or `file` too.
    return {
        key: each
        if key in ("context", "columns", "outcomes", "feedback", "value", "description")
        else _with_files(each, folder, key in TABLES)
        for key, each in value.items()
    }


def _write(frame: Any, folder: Path) -> str:
    """Return the name of the frame's file. That follows its content, so an earlier run keeps its own."""
    import pyarrow as pa

    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(index) if index else frame
    try:
        content = frame.rename(columns=str).to_parquet(index=False)
    except (pa.ArrowException, ValueError) as error:
        raise AssayError(f"the DataFrame cannot be stored: {error}") from None
    file = folder / f"{hashlib.sha256(content).hexdigest()[:16]}.parquet"
    if not file.exists():
        draft = file.with_suffix(".part")
        draft.write_bytes(content)
        draft.replace(file)
    return file.name
