"""A typed log's rows as blocks get them: hashed, and in time order."""

from collections.abc import Iterable

import numpy as np

from frozen.contracts import Array, Column
from frozen.data.kinds import hashed
from frozen.data.layout import declared
from frozen.data.parquet import KNOWN_AT, LOGGED_AT
from frozen.data.spec import Spec

# Ties in time are broken by fixed hashes, so an export that lists positives first gives nothing away.
PRIME = 2**31 - 1
PAIR_HASH = f'("user" % {PRIME} * 1103515245 + item % {PRIME} * 1664525 + 12345) % {PRIME}'
_MIXED = f"((row_id % {PRIME} * 1103515245 + 12345) % {PRIME})"
ROW_HASH = f"{_MIXED} * {_MIXED} % {PRIME}"
TIE_BREAK = f'{PAIR_HASH}, "user", item, {ROW_HASH}, row_id'

SESSION_BREAK_MS = 30 * 60_000
MINUTE_MS = 60_000


def user_key(spec: Spec) -> str:
    """SQL for who a row belongs to. Each anonymous list is a new user, whom no history knows."""
    visit = '"group"' if spec.group else "_clock"
    return f"CASE WHEN _anonymous THEN chr(31) || {visit} ELSE raw_user END"


def list_key(spec: Spec) -> str:
    return '"group"' if spec.group else user_key(spec)


def ordered(
    spec: Spec, table: str, where: str = "true", outcomes: Iterable[Column] = (), extra: Iterable[str] = ()
) -> str:
    """A query for some rows of `table`: numbered in file order, hashed, then put in time order."""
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

    rows = blurred(spec, hashed(numbered, columns, sample_from=chosen))
    fields = "*" if spec.group else '*, "user" AS "group"'
    return f"SELECT {fields} FROM ({rows}) ORDER BY time, {TIE_BREAK}"


def time_order(time: Array, user: Array, item: Array) -> Array:
    """The order of `ordered`, for a few rows that cannot wait for a query."""
    pair = (user % PRIME * 1103515245 + item % PRIME * 1664525 + 12345) % PRIME
    mixed = (np.arange(len(time)) % PRIME * 1103515245 + 12345) % PRIME
    return np.lexsort((mixed * mixed % PRIME, item, user, pair, time))


def blurred(spec: Spec, rows: str) -> str:
    """The query `rows`, with the times that blocks get."""
    if spec.time_is == "acted":
        return _without_pauses(rows, has_lists=bool(spec.group))
    if spec.position:
        # Rows are often stamped as they are drawn, from the top, so their times would tell their positions.
        shown_at = 'min(time) OVER (PARTITION BY day, "group") AS time'
        return f"SELECT * REPLACE ({shown_at}), time AS {LOGGED_AT} FROM ({rows})"
    return rows


def _without_pauses(rows: str, has_lists: bool) -> str:
    """Each row's time becomes the minute in which its session began, plus a millisecond for each step since.

    A time stamped at the user's action holds how long they took, which is an outcome. Giving a row the
    time of the row before would only move that pause to the next row, so every pause in a session goes.
    The rows of a declared list are one step, since the order of the actions on it is an outcome too.
    """
    step_began = 'min(time) OVER (PARTITION BY day, "group")' if has_lists else "time"
    # On a coarse clock, nothing says which of two rows came first, so they must stay tied.
    tie_break = f"CASE WHEN _step % {MINUTE_MS} <> 0 THEN row({TIE_BREAK}) END"
    in_order = '_step, "group"' if has_lists else f"_step, {tie_break}"
    same_day, same_session = 'PARTITION BY "user", day', 'PARTITION BY "user", day, _session'

    pause = f"_step - lag(_step) OVER ({same_day} ORDER BY _step)"
    begins = f"CASE WHEN coalesce({pause} > {SESSION_BREAK_MS}, true) THEN _step END"
    steps_before = f"dense_rank() OVER ({same_session} ORDER BY {in_order}) - 1"
    stepped = f"_session // {MINUTE_MS} * {MINUTE_MS} + {steps_before}"

    # A side table is joined as it stood at the user's last action, which is before this row was shown.
    last_step = (
        f"max(_step) OVER ({same_session} ORDER BY _step RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    )
    known_at = f"coalesce({last_step}, _session // {MINUTE_MS} * {MINUTE_MS}) AS {KNOWN_AT}"

    more = f"{known_at}, time AS {LOGGED_AT}"

    rows = f"SELECT *, {step_began} AS _step FROM ({rows})"
    rows = f"SELECT *, {begins} AS _begins FROM ({rows})"
    rows = f"SELECT *, max(_begins) OVER ({same_day} ORDER BY _step) AS _session FROM ({rows})"
    return f"SELECT * EXCLUDE (_step, _begins, _session) REPLACE ({stepped} AS time), {more} FROM ({rows})"
