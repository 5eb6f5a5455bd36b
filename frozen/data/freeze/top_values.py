"""The commonest values of each category, list and text, as the log spells them.

Blocks never get them, and a provider gets them only under `search.share: values`.
"""

from frozen.contracts import KEYS, Column
from frozen.data.dataset.manifest import LEAST_USERS, TopValues
from frozen.data.read.order import user_key
from frozen.data.read.sql import Database, quoted
from frozen.data.spec.cuts import between
from frozen.data.spec.layout import side_key
from frozen.data.spec.spec import Spec
from frozen.records.manifest import Window

SAMPLE_ROWS = 50_000
MAX_COLUMNS = 100
MAX_VALUES, MAX_TEXTS, MAX_LETTERS = 12, 3, 120


def top_values(db: Database, spec: Spec, columns: list[Column], first: Window) -> TopValues:
    """Return the commonest values in the first window's history, from `log` and the loaded side tables."""
    columns = [column for column in columns if column.kind in ("category", "list", "text")]
    names = ["raw_user", "raw_item", *(quoted(each.name) for each in columns if not each.side)]
    drawn = f"{between(None, first.history_end)} AND rowid % {first.history_rows // SAMPLE_ROWS + 1} = 0"
    fields = ", ".join([f"{user_key(spec)} AS _user", *names])
    db.execute(f"CREATE TABLE common AS SELECT {fields} FROM log WHERE {drawn}")

    found = TopValues()
    for column in columns[:MAX_COLUMNS]:
        name, rows = quoted(column.name), _rows_with(spec, column.side)
        value = name if column.kind == "category" else f"unnest({name})"
        found.values[column.name] = _commonest(db, value, rows, LEAST_USERS, MAX_VALUES)
        if column.kind == "text":
            found.texts[column.name] = _commonest(db, f"array_to_string({name}, ' ')", rows, 1, MAX_TEXTS)
    return found


def _rows_with(spec: Spec, side: str | None) -> str:
    """Return SQL for the drawn rows, joined to this side table and to any that has its key."""
    if side is None:
        return "common"
    key = side_key(spec, side)
    name = quoted(key.name)
    match = f"ON raw_{key.name} = {side}_side.{name}" if key.name in KEYS else f"USING ({name})"
    return f"{_rows_with(spec, key.side)} JOIN {side}_side {match}"


def _commonest(db: Database, value: str, rows: str, least_users: int, limit: int) -> list[str]:
    cells = f"SELECT {value} AS cell, _user FROM {rows}"
    is_common = f"cell <> '' AND count(DISTINCT _user) >= {least_users}"
    counted = f"SELECT cell FROM ({cells}) GROUP BY cell HAVING {is_common}"
    found = db.execute(f"{counted} ORDER BY count(*) DESC, cell LIMIT {limit}").fetchall()
    return [cell[:MAX_LETTERS] for (cell,) in found]
