"""Raw files to typed, hashed tables in the canonical order."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from frozen.contracts import KEYS, Array, Column, Kind, Source
from frozen.data.layout import declared, free_name
from frozen.data.parquet import attach, day_number
from frozen.data.reader import Database, TextFile, connect, literal, quoted
from frozen.data.spec import Spec, squash
from frozen.data.values import Cell, code, codes
from frozen.errors import AssayError

# Ties in time are broken by fixed hashes, so an export that lists positives first gives nothing away.
PRIME = 2**31 - 1
PAIR_HASH = f'("user" % {PRIME} * 1103515245 + item % {PRIME} * 1664525 + 12345) % {PRIME}'
_MIXED = f"((row_id % {PRIME} * 1103515245 + 12345) % {PRIME})"
ROW_HASH = f"{_MIXED} * {_MIXED} % {PRIME}"

BLANKS = {"category": "NULL::VARCHAR", "number": "'nan'::DOUBLE", "list": "NULL::VARCHAR"}
KIND_SAMPLE = 50_000
HASH_SAMPLE = 100_000
Outcomes = dict[Column, str]


def open_logs(db: Database, spec: Spec, paths: list[Path]) -> list[TextFile]:
    return [TextFile(db, path, squash(spec.user), spec.encoding) for path in paths]


def find_outcomes(spec: Spec, files: list[TextFile]) -> Outcomes:
    """Every column that the spec does not name, and its header."""
    named = [spec.user, spec.item, spec.time, spec.day, spec.group, spec.incumbent, *spec.context]
    if spec.label.at_least is None:
        named.append(spec.label.column)
    known = {squash(name) for name in named if name}
    given = {squash(header): kind for header, kind in spec.outcomes.items()}
    kinds: dict[str, Kind] = {}
    for file in files:
        if new := [header for header in file.header if squash(header) not in known]:
            known |= {squash(header) for header in new}
            kinds |= _infer_kinds(spec, file, new)
    outcomes: Outcomes = {}
    for header, kind in kinds.items():
        name = free_name(header, "outcome", (c.name for c in declared(spec) | outcomes))
        outcomes[Column(name, given.get(squash(header), kind), "context")] = header
    return outcomes


def _infer_kinds(spec: Spec, file: TextFile, headers: list[str]) -> dict[str, Kind]:
    """Only development rows are looked at, so that no test outcome shapes the schema."""
    sample = f"{file.select('*')} AND {_date(spec, file)} < {literal(spec.split.test)} LIMIT {KIND_SAMPLE}"
    tests = ", ".join(f"bool_and({Cell(file, header).looks_numeric()})" for header in headers)
    with file.reading():
        [numeric] = file.db.execute(f"SELECT {tests} FROM ({sample})").fetchall()
    return {header: "number" if fits else "category" for header, fits in zip(headers, numeric, strict=True)}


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
        value = _typed(cell(header), column.kind) if file.has(header) else BLANKS[column.kind]
        # No history holds test rows, so their outcomes are never even parsed.
        fields[column.name] = f"CASE WHEN day < {day_number(spec.split.test)} THEN {value} END"
    return fields


def ordered(
    spec: Spec, table: str, where: str = "true", outcomes: Iterable[Column] = (), extra: Iterable[str] = ()
) -> str:
    """A query for some rows of `table`: numbered in file order, hashed, then put in time order."""
    ids = [
        Column(name, "category", "context") for name in ("user", "item", "group")[: 3 if spec.group else 2]
    ]
    plain = [
        Column(name, "number", "context")
        for name in ("time", "day", "row_id", "raw_user", "raw_item", *extra)
    ]
    rows = f'(SELECT *, raw_user AS "user", raw_item AS item FROM {table} WHERE {where})'
    hashed = _hashed(rows, [*ids, *plain, *_context(spec), *outcomes], numbered=True)
    fields = "*" if spec.group else '*, "user" AS "group"'
    return f'SELECT {fields} FROM ({hashed}) ORDER BY time, {PAIR_HASH}, "user", item, {ROW_HASH}, row_id'


def _hashed(rows: str, columns: list[Column], numbered: bool = False) -> str:
    """md5 costs more than a small join, so common values are hashed once. A large join would not stream."""
    fields, joins = {}, ""
    for i, column in enumerate(columns):
        name = quoted(column.name)
        fields[column.name] = f"r.{name}"
        if column.kind != "number":
            hashed, missing = (code, "0") if column.kind == "category" else (codes, "[]")
            sample = f"SELECT DISTINCT {name} AS text FROM {rows} USING SAMPLE {HASH_SAMPLE} ROWS"
            joins += f" LEFT JOIN (SELECT text, {hashed('text')} AS code FROM ({sample})) h{i}"
            joins += f" ON r.{name} = h{i}.text"
            fields[column.name] = f"coalesce(h{i}.code, {hashed(f'r.{name}')}, {missing})"
    source = f"(SELECT row_number() OVER () - 1 AS row_id, * FROM {rows})" if numbered else rows
    return f"SELECT {_aliased(fields)} FROM {source} r {joins}"


def side_table(db: Database, spec: Spec, source: Source) -> str:
    """A query for a side table by hashed key. Its first row, key 0, serves ids that it lacks."""
    side, table = spec.sides()[source], f"{source}_side"
    key = side.key or (spec.user if source == "user" else spec.item)
    file = TextFile(db, side.file, squash(key), spec.encoding)
    columns = {column: header for column, header in declared(spec).items() if column.source == source}
    fields = {c.name: _typed(Cell(file, header, spec.decimal), c.kind) for c, header in columns.items()}
    with file.reading():
        query = file.select(_aliased({source: Cell(file, key).required(), **fields}))
        db.execute(f"CREATE TABLE {table} AS {query}")
    repeated = (
        f"SELECT min(id) FROM (SELECT {quoted(source)} AS id FROM {table} GROUP BY 1 HAVING count(*) > 1)"
    )
    [(twice,)] = db.execute(repeated).fetchall()
    if twice is not None:
        raise AssayError(f"{side.file}: column {key!r} has the duplicate key {twice!r}. Keep one row an id.")
    db.execute(f"INSERT INTO {table} VALUES ({', '.join(['NULL', *(BLANKS[c.kind] for c in columns)])})")
    return f"{_hashed(table, [Column(source, 'category', source), *columns])} ORDER BY 1"


def read_rows(spec: Spec, path: Path) -> tuple[pa.Table, pa.Table]:
    """New rows to score, exactly as a window's would be, and their ids (row_id, user, item)."""
    with connect(spec.time_zone) as db:
        load_log(db, "log", spec, open_logs(db, spec, [path]), None)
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
        file = TextFile(db, path, "user")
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
    """Categories and lists stay text here, to be hashed later."""
    return cell.number() if kind == "number" else cell.text


def _date(spec: Spec, file: TextFile) -> str:
    if spec.day:
        return Cell(file, spec.day).day(spec.day_format)
    return f"to_timestamp({Cell(file, spec.time, spec.decimal).time(spec.time_format)} // 1000)::DATE"
