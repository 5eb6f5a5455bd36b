"""Raw files to typed, hashed tables in the canonical order."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from frozen.contracts import KEYS, Array, Column, Kind, Source
from frozen.data.layout import declared, free_name
from frozen.data.reader import Database, TextFile, connect, literal, quoted
from frozen.data.spec import Spec, squash
from frozen.data.store import attach, day_number
from frozen.data.values import Cell, code
from frozen.errors import AssayError

# Ties in time are broken by fixed hashes, so an export that lists positives first gives nothing away.
PRIME = 2**31 - 1
PAIR_HASH = f'("user" % {PRIME} * 1103515245 + item % {PRIME} * 1664525 + 12345) % {PRIME}'
_MIXED = f"((row_id % {PRIME} * 1103515245 + 12345) % {PRIME})"
ROW_HASH = f"{_MIXED} * {_MIXED} % {PRIME}"

Outcomes = dict[Column, str]


def find_outcomes(spec: Spec, files: list[TextFile]) -> Outcomes:
    """Every column that the spec does not name. Development rows alone decide its kind."""
    named = [spec.user, spec.item, spec.time, spec.day, spec.group, spec.incumbent, *spec.context]
    known = {squash(name) for name in named if name}
    if spec.label.at_least is None:
        known.add(squash(spec.label.column))
    headers = {squash(h): h for file in files for h in file.header if squash(h) not in known}
    numeric = dict.fromkeys(headers.values(), True)
    for file in files:
        if present := [header for header in numeric if file.has(header)]:
            tests = ", ".join(f"bool_and({Cell(file, header).looks_numeric()})" for header in present)
            query = f"{file.select(tests)} AND {_date(spec, file)} < {literal(spec.split.test)}"
            with file.reading():
                [found] = file.db.execute(query).fetchall()
            numeric |= {header: False for header, fits in zip(present, found, strict=True) if fits is False}
    outcomes: Outcomes = {}
    for header, is_number in numeric.items():
        name = free_name(header, "outcome", (c.name for c in declared(spec) | outcomes))
        outcomes[Column(name, "number" if is_number else "category", "context")] = header
    return outcomes


def load_log(db: Database, table: str, spec: Spec, files: list[TextFile], outcomes: Outcomes | None) -> None:
    """Type the files into `table`, in file order. With `outcomes` None they need no label."""
    for number, file in enumerate(files):
        cell = partial(Cell, file, decimal=spec.decimal)
        fields = {
            "raw_user": cell(spec.user).required(),
            "raw_item": cell(spec.item).required(),
            "time": cell(spec.time).time(spec.time_format),
            "day": "day",
            **{c.name: _typed(cell(header), c.kind) for c, header in _context(spec).items()},
        }
        if spec.group:
            user = fields["raw_user"]
            fields["group"] = f"concat(strlen({user}), ':', {user}, {cell(spec.group).required()})"
        if outcomes is not None:
            fields |= _outcome_fields(spec, file, outcomes)
        dated = file.select(f"*, ({_date(spec, file)} - DATE '1970-01-01')::BIGINT AS day")
        query = f"SELECT {_aliased(fields)} FROM ({dated})"
        with file.reading():
            db.execute(f"INSERT INTO {table} {query}" if number else f"CREATE TABLE {table} AS {query}")


def _outcome_fields(spec: Spec, file: TextFile, outcomes: Outcomes) -> dict[str, str]:
    cell = partial(Cell, file, decimal=spec.decimal)
    fields = {"label": cell(spec.label.column).label(spec.label.at_least)}
    if spec.incumbent:
        fields["incumbent"] = cell(spec.incumbent).finite()
    for column, header in outcomes.items():
        absent = "'nan'::DOUBLE" if column.kind == "number" else "NULL::VARCHAR"
        value = _typed(cell(header), column.kind) if file.has(header) else absent
        # No history holds test rows, so their outcomes are never even parsed.
        fields[column.name] = f"CASE WHEN day < {day_number(spec.split.test)} THEN {value} END"
    return fields


def ordered(
    spec: Spec, table: str, where: str = "true", outcomes: Iterable[Column] = (), extra: Iterable[str] = ()
) -> str:
    """A query for some rows of `table`: numbered in file order, hashed, then put in time order."""
    columns = [*_context(spec), *outcomes]
    hashed = {"user": "raw_user", "item": "raw_item"} | ({"group": '"group"'} if spec.group else {})
    hashed |= {c.name: quoted(c.name) for c in columns if c.kind == "category"}
    fields = {name: f"r.{quoted(name)}" for name in (*KEYS, *(c.name for c in columns), *extra)}
    joins = ""
    for i, (name, text) in enumerate(hashed.items()):
        # md5 costs more than a join, so each distinct value is hashed once.
        distinct = f"SELECT DISTINCT {text} AS text FROM {table} WHERE {where}"
        joins += (
            f" LEFT JOIN (SELECT text, {code('text')} AS code FROM ({distinct})) h{i} ON r.{text} = h{i}.text"
        )
        fields[name] = f"coalesce(h{i}.code, 0)"
    if not spec.group:
        fields["group"] = fields["user"]
    numbered = f"SELECT row_number() OVER () - 1 AS row_id, * FROM {table} WHERE {where}"
    rows = f"SELECT {_aliased(fields)}, row_id, raw_user, raw_item FROM ({numbered}) r {joins}"
    return f'FROM ({rows}) ORDER BY time, {PAIR_HASH}, "user", item, {ROW_HASH}, row_id'


def side_table(db: Database, spec: Spec, source: Source) -> str:
    """A query for a side table by hashed key. Its first row, key 0, serves ids that it lacks."""
    side = spec.sides()[source]
    file = TextFile(db, side.file, spec.encoding)
    key = side.key or (spec.user if source == "user" else spec.item)
    fields, blanks = [], []
    for column, header in declared(spec).items():
        if column.source == source:
            value = _typed(Cell(file, header, spec.decimal), column.kind)
            fields.append(f"{code(value) if column.kind == 'category' else value} AS {quoted(column.name)}")
            blanks.append({"category": "0", "number": "'nan'::DOUBLE", "list": "[]"}[column.kind])
    table, raw = f"{source}_side", f"raw_{source}"
    with file.reading():
        db.execute(
            f"CREATE TABLE {table} AS {file.select(', '.join([f'{Cell(file, key).required()} AS {raw}', *fields]))}"
        )
    if twice := db.execute(
        f"SELECT {raw} FROM {table} GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT 1"
    ).fetchone():
        raise AssayError(
            f"{side.file}: column {key!r} holds the duplicate key {twice[0]!r}. Keep one row for each {source}."
        )
    rows = f"SELECT {code(raw)} AS {quoted(source)}, * EXCLUDE ({raw}) FROM {table}"
    return f"{rows} UNION ALL SELECT {', '.join(['0', *blanks])} ORDER BY 1"


def read_rows(spec: Spec, path: Path) -> tuple[pa.Table, pa.Table]:
    """New rows to score, exactly as a window's would be, and their ids (row_id, user, item)."""
    with connect(spec.time_zone) as db:
        file = TextFile(db, path, spec.encoding)
        load_log(db, "log", spec, [file], None)
        table = db.sql(ordered(spec, "log")).to_arrow_table()
        if not len(table):
            raise AssayError(f"{path} has no rows to score.")
        for source in spec.sides():
            table = attach(table, db.sql(side_table(db, spec, source)).to_arrow_table())
    ids = table.select(["row_id", "raw_user", "raw_item"]).rename_columns(["row_id", "user", "item"])
    return table.select([*KEYS, *(column.name for column in declared(spec))]), ids


def read_scores(path: Path) -> tuple[Array, Array, Array]:
    """The hashed users, labels and scores of a table with columns user, label and score, in file order."""
    with connect() as db:
        file = TextFile(db, path)
        user, label, score = (Cell(file, name) for name in ("user", "label", "score"))
        with file.reading():
            found = db.execute(
                file.select(f"{code(user.required())} u, {label.label()} l, {score.finite()} s")
            ).fetchnumpy()
    if not len(found["u"]):
        raise AssayError(f"{path} has no rows.")
    return np.asarray(found["u"]), np.asarray(found["l"]), np.asarray(found["s"])


def _aliased(fields: dict[str, str]) -> str:
    return ", ".join(f"{sql} AS {quoted(name)}" for name, sql in fields.items())


def _context(spec: Spec) -> dict[Column, str]:
    return {column: header for column, header in declared(spec).items() if column.source == "context"}


def _typed(cell: Cell, kind: Kind) -> str:
    """A category stays text here, to be hashed later."""
    return {"category": cell.text, "number": cell.number(), "list": cell.codes()}[kind]


def _date(spec: Spec, file: TextFile) -> str:
    if spec.day:
        return Cell(file, spec.day).day(spec.day_format)
    return f"to_timestamp({Cell(file, spec.time, spec.decimal).time(spec.time_format)} // 1000)::DATE"
