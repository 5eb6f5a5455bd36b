"""A user's rows in visits, whose times say nothing of how long any action took.

A time that was stamped at the action holds that action's length, which is an outcome. It shows in the pause
before the row, in whether a new session or a new day begins there, and in the time of day at which the first
row fell. So a visit is a user's whole day, it runs on past midnight, and it has no time of day.
"""

from frozen.data.spec.cuts import HOUR_MS

BREAK_MS = 12 * HOUR_MS
"""After a shorter pause than this, midnight does not end a visit."""
PRIME = 2**31 - 1


def with_visits(rows: str, zone: str = "'UTC'") -> str:
    """Return the query `rows` with each row's `_visit_day` and `_visit_time`. `zone` is an SQL literal."""
    by_user = 'OVER (PARTITION BY "user" ORDER BY time)'
    follows_break = f"coalesce(time - lag(time) {by_user} > {BREAK_MS}, true)"
    rows = f"SELECT *, CASE WHEN {follows_break} THEN day END AS _first_day FROM ({rows})"

    # A user who never pauses must still move from one day to the next.
    visit_day = f"least(greatest(max(_first_day) {by_user}, day - 1), day)"
    rows = f"SELECT * EXCLUDE (_first_day), {visit_day} AS _visit_day FROM ({rows})"

    # Each visit has an arbitrary second of the first hour, so that a cut in time parts users and not visits.
    midnight = f"epoch_ms(timezone({zone}, (DATE '1970-01-01' + _visit_day::INT)::TIMESTAMP))"
    second = f'("user" % {PRIME} + abs(_visit_day)) * 1103515245 % {PRIME} % 3600'
    return f"SELECT *, {midnight} + 1000 * ({second}) AS _visit_time FROM ({rows})"
