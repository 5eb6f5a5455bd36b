"""Files that are read once and never frozen: new rows to score, a whole log, and scores to evaluate."""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import CUTOFF, KEYS, Array, Column
from frozen.data.dataset.feed import as_known, history_columns
from frozen.data.dataset.parquet import arrow, attach
from frozen.data.dataset.weights import for_blocks, weighed_by
from frozen.data.freeze.windows import settle_cuts
from frozen.data.read import arrivals, duplicates, ranked_columns
from frozen.data.read.database import connect
from frozen.data.read.kinds import Lengths
from frozen.data.read.log import Log, settle_labels
from frozen.data.read.order import ordered
from frozen.data.read.raw_file import RawFile
from frozen.data.read.reader import any_of, open_table
from frozen.data.read.side_tables import Side
from frozen.data.read.values import Cell, code
from frozen.data.spec.columns import LOGGED_AT
from frozen.data.spec.cuts import DAY, MINUTE_MS, between, epoch_ms, tick
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from frozen.kit.feedback import cutoffs
from frozen.records.manifest import Manifest

FOR_ANONYMOUS = "For anonymous rows, name their request or session with --group."


def read_rows(
    spec: Spec, path: Path, lengths: Lengths, snapshots: Path | None = None
) -> tuple[pa.Table, pa.Table]:
    """Return new rows to score, exactly as a window's would be, and their ids (row_id, user, item).

    A side table is read as it is now or, if its file is gone, from `snapshots`.
    """
    with connect(spec.time_zone) as db:
        Log(db, spec, [path]).load("log", lengths, outcomes=None)
        table = db.sql(ordered(spec, "log")).to_arrow_table()
        if not len(table):
            raise AssayError(f"{path} has no rows to score.")
        for name, side in spec.sides().items():
            if snapshots and not side.file.exists():
                table = attach(table, pq.read_table(snapshots / f"{name}s.parquet"))
            else:
                table = attach(table, db.sql(Side(db, spec, name).load(lengths)).to_arrow_table())

    ids = table.select(["row_id", "raw_user", "raw_item"]).rename_columns(["row_id", "user", "item"])
    rows = table.select([*KEYS, *(column.name for column in declared(spec))])
    if spec.feedback is not None:
        shown = table[LOGGED_AT if spec.masks_times() else "time"].to_numpy()
        rows = rows.append_column(CUTOFF, arrow(cutoffs(table["group"].to_numpy(), shown)))
    return rows, ids


def read_texts(spec: Spec, path: Path, headers: list[str]) -> list[tuple[str | None, ...]]:
    """Return these columns of a file of rows, as it spells them."""
    with connect() as db:
        files = Log(db, spec, [path]).files
        queries = [file.select(", ".join(Cell(file, header).text for header in headers)) for file in files]
        return [row for file, query in zip(files, queries, strict=True) for row in file.execute(query)]


def read_labelled(spec: Spec, manifest: Manifest) -> tuple[pa.Table, dict[str, pa.Table], date]:
    """Return the history of a window that would follow the log, the side tables, and where that history ends.

    It is for a fit that no window will judge.
    """
    lengths = manifest.vector_lengths
    outcomes = {
        Column(name, kind, "context"): manifest.headers[name] for name, kind in manifest.outcomes.items()
    }
    with connect(spec.time_zone) as db:
        log = Log(db, spec, spec.log)
        end = _history_end(spec, log)
        log.load("log", lengths, outcomes, end)
        duplicates.drop(db, spec, "log")
        arrivals.add_cutoffs(db, spec, outcomes)
        extra = ["label", *ranked_columns.names(spec), *arrivals.names(spec, outcomes)]
        table = db.sql(ordered(spec, "log", between(None, end), outcomes, extra)).to_arrow_table()
        sides = {name: db.sql(Side(db, spec, name).load(lengths)).to_arrow_table() for name in spec.sides()}

    for side in sides.values():
        table = attach(table, side)
    until = epoch_ms(end, spec.time_zone)
    history = as_known(table.select(history_columns(manifest)), manifest, until)
    if logged := {name: table[name].to_numpy() for name in weighed_by(manifest)}:
        for name, values in for_blocks(manifest, "test", logged, until).items():
            history = history.append_column(name, arrow(values))
    return history, sides, end


def _history_end(spec: Spec, log: Log) -> date:
    """Return `split.end` or the log's own end, whichever is first, less the embargo."""
    cuts, (last_day, last_ms) = settle_cuts(spec, log), log.last()
    if isinstance(cuts.test, datetime):
        log_end = (last_ms // MINUTE_MS + 1) * MINUTE_MS
        end_ms = min(log_end, tick(cuts.end)) if cuts.end else log_end
        return datetime.fromtimestamp(end_ms / 1000 - spec.embargo.total_seconds(), ZoneInfo(spec.time_zone))
    return min(last_day + DAY, cuts.end or date.max) - spec.embargo


@dataclass(frozen=True)
class ScoreColumns:
    user: str = "user"
    label: str = "label"
    score: str = "score"
    group: str | None = None


@dataclass(frozen=True)
class Scores:
    """The columns of a file of scores, in file order. Users and lists are hashed."""

    user: Array
    group: Array
    label: Array
    score: Array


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
    if found["anonymous"].any() and not columns.group:
        raise AssayError(
            f"{path}: {found['anonymous'].sum():,} rows have a word such as NULL for a user, and would be "
            f"ranked as one list. {FOR_ANONYMOUS}"
        )
    return Scores(found["user"], found["group"], found["label"], found["score"])


def _score_fields(file: RawFile, columns: ScoreColumns) -> str:
    for flag in ("user", "label", "score"):
        file.position(getattr(columns, flag), if_missing=f"Name the column with --{flag}.")

    cell = Cell(file, columns.user)
    user = group = cell.required_id(FOR_ANONYMOUS)
    if columns.group:
        group = f"to_json([{cell.optional_id()}, {Cell(file, columns.group).required_id()}])::VARCHAR"
        user = f"CASE WHEN {cell.is_missing_id()} THEN {group} ELSE {cell.optional_id()} END"
    label, score = Cell(file, columns.label).label(), Cell(file, columns.score).finite()
    return f"{code(user)}, {code(group)}, {label}, {score}, {cell.is_missing_id()}"
