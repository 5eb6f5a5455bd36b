"""Validation's history in figures, with no raw value."""

from frozen.contracts import Column
from frozen.data.read.sql import Database, one_value, quoted
from frozen.data.spec.columns import KNOWN_AT, VALID_FROM
from frozen.data.spec.cuts import between
from frozen.data.spec.layout import side_key
from frozen.data.spec.spec import Spec
from frozen.records.manifest import ColumnProfile, Profile, Window


def profile(db: Database, spec: Spec, valid: Window, columns: list[Column]) -> Profile:
    """Return the profile of validation's history, from the views `development`, `users` and `items`."""
    joined_at = KNOWN_AT if spec.time_is == "acted" else "time"
    before = between(None, valid.history_end)
    history = f"(SELECT *, 1 AS _rows, {joined_at} AS _last FROM development WHERE {before})"
    tables: dict[str | None, str] = {None: history}
    for name, side in spec.sides().items():
        column = side_key(spec, name)
        key = quoted(column.name)
        counted = (
            f"SELECT {key}, sum(_rows) AS _rows, max(_last) AS _last FROM {tables[column.side]} GROUP BY 1"
        )
        joined = f"FROM ({counted}) JOIN {name}s USING ({key})"
        if side.valid_from:
            latest = f"row_number() OVER (PARTITION BY {key} ORDER BY {VALID_FROM} DESC) = 1"
            joined += f" WHERE {VALID_FROM} <= _last QUALIFY {latest}"
        db.execute(f"CREATE TABLE {name}s_seen AS {joined}")
        tables[name] = f"{name}s_seen"

    columns = [Column("user", "category", "context"), Column("item", "category", "context"), *columns]
    found: dict[str, ColumnProfile] = {}
    for owner, table in tables.items():
        own = [column for column in columns if column.side == owner]
        if own:
            found |= _profile_columns(db, table, own, valid.history_rows)

    positives = one_value(db, f"SELECT sum(label) FROM {history}")
    in_order = {column.name: found[column.name] for column in columns}
    coming = f"development WHERE {between(valid.start, valid.end)}"
    cold = {
        key: one_value(db, f'SELECT avg(("{key}" NOT IN (SELECT "{key}" FROM {history}))::INT) FROM {coming}')
        for key in ("user", "item")
    }
    return Profile(positive_rate=positives / valid.history_rows, columns=in_order, cold=cold)


def _profile_columns(db: Database, table: str, columns: list[Column], rows: int) -> dict[str, ColumnProfile]:
    # One query for all of them, since a query costs time for each column that the table has.
    hashes = ", ".join(_hash_if_known(column) for column in columns)
    listed = f"SELECT [{hashes}] AS hashes, _rows FROM {table}"
    cells = f"SELECT unnest(range({len(columns)})) AS place, unnest(hashes) AS value, _rows FROM ({listed})"
    values = f"SELECT place, sum(_rows) AS _rows FROM ({cells}) WHERE value IS NOT NULL GROUP BY place, value"
    totals = db.execute(f"SELECT place, count(*), sum(_rows) FROM ({values}) GROUP BY place").fetchall()
    by_place = {place: (count, with_value) for place, count, with_value in totals}

    found = {}
    for place, column in enumerate(columns):
        count, with_value = by_place.get(place, (0, 0))
        if column.kind in ("list", "text"):
            items = f"SELECT unnest({quoted(column.name)}) AS entry FROM {table}"
            count = one_value(db, f"SELECT count(DISTINCT entry) FROM ({items})")
        found[column.name] = ColumnProfile(distinct=count, missing=1 - with_value / rows)
    return found


def _hash_if_known(column: Column) -> str:
    """Return SQL for a hash of the column's value, NULL where it is missing."""
    name = quoted(column.name)
    is_known = {
        "category": f"{name} <> 0",
        "number": f"NOT isnan({name})",
        "time": f"NOT isnan({name})",
        "list": f"len({name}) > 0",
        "text": f"len({name}) > 0",
        "vector": f"NOT isnan({name}[1])",
    }
    return f"CASE WHEN {is_known[column.kind]} THEN hash({name}) END"
