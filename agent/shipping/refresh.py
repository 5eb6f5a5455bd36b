"""`assay refresh`: newer rows for an exported folder, read from files by the rules that it kept."""

import fcntl
import runpy
from pathlib import Path

import pandas as pd

from frozen.data.read.database import connect
from frozen.data.read.reader import any_of, open_table
from frozen.data.read.sql import aliased
from frozen.data.read.values import Cell
from frozen.data.spec.layout import declared
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from frozen.serving import bundle, loader, state


def refresh(folder: Path, rows: Path, sides: dict[str, Path | None]) -> tuple[int, int, int]:
    """Return how many rows were new, repeated and too old. The folder changes at once, or not at all."""
    if not (folder / bundle.FILE).is_file():
        raise AssayError(f"{folder} is not an exported model: `assay export -o DIR` writes one")
    if not (folder / state.FILE).is_file():
        raise AssayError(f"an earlier Assay wrote {folder}, which can only score. Export again, with --refit")

    with (folder / bundle.FILE).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # or one of two refreshes would be lost
        described = bundle.Bundle.model_validate_json(file.read())
        spec, updates = described.spec, {}
        for name, path in ((name, path) for name, path in sides.items() if path):
            if name not in spec.sides():
                raise AssayError(f"--{name}s: this model has no table of {name}s")
            side = spec.side_reading(name)
            key = side.key or (spec.user if name == "user" else spec.item)
            optional = [*declared(spec, name).values(), *filter(None, [side.valid_from])]
            updates[f"{name}s"] = _as_text(path, side, [key], optional)
        optional = [*described.feed_headers(), *described.overrides().values()]
        frame = _as_text(rows, spec, spec.shown(), optional)

        model = runpy.run_path(str(folder / f"code/{loader.MODULE}.py"))["load"](folder)
        try:
            model.update(**updates)
            counts: tuple[int, int, int] = model.observe(frame)
            model.save(folder)
        except ValueError as error:
            raise AssayError(f"{folder} is unchanged: {error}") from None
    return counts


def _as_text(path: Path, reading: Reading, required: list[str], optional: list[str]) -> pd.DataFrame:
    """Return these columns of a table as its files spell them, which a model reads as a freeze would."""
    with connect() as db:
        parts = []
        for file in open_table(db, path, reading, any_of(*required)):
            headers = list(dict.fromkeys([*required, *filter(file.has, optional)]))
            query = file.select(aliased({f"c{at}": Cell(file, each).text for at, each in enumerate(headers)}))
            with file.explaining():
                parts.append(db.sql(query).to_arrow_table().rename_columns(headers).to_pandas())
    return pd.concat(parts, ignore_index=True)
