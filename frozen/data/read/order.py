"""A typed log's rows as blocks get them: hashed, and in time order."""

from collections.abc import Iterable

import numpy as np

from frozen.contracts import Array, Column
from frozen.data.read.kinds import hashed
from frozen.data.read.sql import literal
from frozen.data.read.visits import PRIME, with_visits
from frozen.data.spec.columns import KNOWN_AT, LOGGED_AT, LOGGED_DAY
from frozen.data.spec.cuts import MINUTE_MS
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec

# Ties in time are broken by fixed hashes, so an export that lists positives first gives nothing away.
PAIR_HASH = f'("user" % {PRIME} * 1103515245 + item % {PRIME} * 1664525 + 12345) % {PRIME}'
_MIXED = f"((row_id % {PRIME} * 1103515245 + 12345) % {PRIME})"
ROW_HASH = f"{_MIXED} * {_MIXED} % {PRIME}"
TIE_BREAK = f'{PAIR_HASH}, "user", item, {ROW_HASH}, row_id'


def user_key(spec: Spec) -> str:
    """Return SQL for who a row belongs to. Each anonymous list is a new user, whom no history knows."""
    visit = '"group"' if spec.group else "_clock"
    return f"CASE WHEN _anonymous THEN chr(31) || {visit} ELSE raw_user END"


def list_key(spec: Spec) -> str:
    return '"group"' if spec.group else user_key(spec)


def ordered(
    spec: Spec, table: str, where: str = "true", outcomes: Iterable[Column] = (), extra: Iterable[str] = ()
) -> str:
    """Return a query for some rows of `table`: numbered in file order, hashed, then put in time order."""
    ids = ["user", "item", "group"] if spec.group else ["user", "item"]
    plain = ["time", "day", "row_id", "raw_user", "raw_item", *extra]
    columns = [
        *(Column(name, "category", "context") for name in ids),
        *(Column(name, "number", "context") for name in plain),
        *declared(spec, "context"),
        *outcomes,
    ]
    chosen = (
        f'(SELECT *, {user_key(spec)} AS "user", raw_item AS item, _clock AS time FROM {table} WHERE {where})'
    )
    numbered = f"(SELECT row_number() OVER () - 1 AS row_id, * FROM {chosen})"

    rows = with_masked_times(spec, hashed(numbered, columns, sample_from=chosen))
    fields = "*" if spec.group else '*, "user" AS "group"'
    return f"SELECT {fields} FROM ({rows}) ORDER BY time, {TIE_BREAK}"


def time_order(time: Array, user: Array, item: Array) -> Array:
    """Return the row order that `ordered` gives, in NumPy, for a few rows that cannot wait for a query."""
    pair = (user % PRIME * 1103515245 + item % PRIME * 1664525 + 12345) % PRIME
    mixed = (np.arange(len(time)) % PRIME * 1103515245 + 12345) % PRIME
    return np.lexsort((mixed * mixed % PRIME, item, user, pair, time))


def with_masked_times(spec: Spec, rows: str) -> str:
    """Return the query `rows`, with times that tell neither a position nor how long an action took."""
    if spec.time_is == "acted":
        return _without_pauses(spec, rows)
    if spec.position:
        # Rows are often stamped as they are drawn, from the top, so their times would tell their positions.
        shown_at = 'min(time) OVER (PARTITION BY day, "group") AS time'
        return f"SELECT * REPLACE ({shown_at}), time AS {LOGGED_AT} FROM ({rows})"
    return rows


def _without_pauses(spec: Spec, rows: str) -> str:
    """Return the query `rows`, with each time as its visit's plus a millisecond for each earlier step.

    A step is the rows with one stamp, since nothing says which came first, and a server's candidates all
    have one. A declared list is one step too, since the order of the actions on it is an outcome.
    """
    step = 'min(time) OVER (PARTITION BY _visit_day, "group")' if spec.group else "time"
    rows = f"SELECT *, {step} AS _step FROM ({with_visits(rows, literal(spec.time_zone))})"

    in_visit = 'PARTITION BY "user", _visit_day ORDER BY _step'
    last_step = f"max(_step) OVER ({in_visit} RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    rows = f"SELECT *, {last_step} AS _last_step, dense_rank() OVER ({in_visit}) - 1 AS _depth FROM ({rows})"

    # On a clock of minutes only a long action begins a step, so even the order would tell. The clock is
    # judged by earlier steps, so that it does not matter in which second a server is called.
    is_coarse = "false" if spec.group else f"avg((_last_step % {MINUTE_MS} = 0)::INT) OVER () > 0.5"
    shown = f"_visit_time + CASE WHEN {is_coarse} THEN 0 ELSE _depth END AS time, _visit_day AS day"

    # A side table is joined as it stood at the user's last action, which is before this row was shown.
    # The first row may have been shown at any time before its own action, so it gets that day's midnight.
    midnight = "epoch_ms(date_trunc('day', to_timestamp(_step // 1000)))"
    known_at = f"coalesce(_last_step, {midnight}) AS {KNOWN_AT}"

    more = f"{known_at}, time AS {LOGGED_AT}, day AS {LOGGED_DAY}"
    working = "_step, _last_step, _depth, _visit_day, _visit_time"
    return f"SELECT * EXCLUDE ({working}) REPLACE ({shown}), {more} FROM ({rows})"
