"""Files that are read once and never frozen: new rows to score, and scores to evaluate."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from frozen.contracts import KEYS, Array
from frozen.data.database import connect
from frozen.data.kinds import Lengths
from frozen.data.layout import declared
from frozen.data.log import Log, settle_labels
from frozen.data.order import ordered
from frozen.data.parquet import attach
from frozen.data.reader import RawFile, any_of, open_table
from frozen.data.sides import Side
from frozen.data.spec import Reading, Spec
from frozen.data.values import Cell, code
from frozen.errors import AssayError


def read_rows(spec: Spec, path: Path, lengths: Lengths) -> tuple[pa.Table, pa.Table]:
    """New rows to score, exactly as a window's would be, and their ids (row_id, user, item)."""
    with connect(spec.time_zone) as db:
        Log(db, spec, [path]).load("log", lengths, outcomes=None)
        table = db.sql(ordered(spec, "log")).to_arrow_table()
        if not len(table):
            raise AssayError(f"{path} has no rows to score.")
        for source in spec.sides():
            table = attach(table, db.sql(Side(db, spec, source).load(lengths)).to_arrow_table())

    ids = table.select(["row_id", "raw_user", "raw_item"]).rename_columns(["row_id", "user", "item"])
    return table.select([*KEYS, *(column.name for column in declared(spec))]), ids


@dataclass(frozen=True)
class ScoreColumns:
    user: str = "user"
    label: str = "label"
    score: str = "score"
    group: str | None = None


@dataclass(frozen=True)
class Scores:
    """In file order. Users and lists are hashed."""

    user: Array
    group: Array
    label: Array
    score: Array
    anonymous: int
    """How many rows have no user."""


def read_scores(path: Path, columns: ScoreColumns) -> Scores:
    with connect() as db:
        db.execute(
            'CREATE TABLE scores ("user" BIGINT, "group" BIGINT, label TINYINT, score DOUBLE, anonymous BOOL)'
        )
        for file in open_table(db, path, Reading(), any_of(columns.user, columns.label, columns.score)):
            file.execute(f"INSERT INTO scores {file.select(_score_fields(file, columns))}")
        settle_labels(db, "scores", columns.label)
        found = {name: np.asarray(values) for name, values in db.execute("FROM scores").fetchnumpy().items()}
    if not len(found["user"]):
        raise AssayError(f"{path} has no rows.")
    return Scores(
        found["user"], found["group"], found["label"], found["score"], int(found["anonymous"].sum())
    )


def _score_fields(file: RawFile, columns: ScoreColumns) -> str:
    for flag in ("user", "label", "score"):
        file.position(getattr(columns, flag), if_missing=f"Name the column with --{flag}.")

    cell = Cell(file, columns.user)
    user = group = cell.required_id("For anonymous rows, name their request or session with --group.")
    if columns.group:
        group = f"to_json([{cell.optional_id()}, {Cell(file, columns.group).required_id()}])::VARCHAR"
        user = f"CASE WHEN {cell.is_missing_id()} THEN {group} ELSE {cell.text} END"
    label, score = Cell(file, columns.label).label(), Cell(file, columns.score).finite()
    return f"{code(user)}, {code(group)}, {label}, {score}, {cell.is_missing_id()}"
