"""Operators on the time of the impression."""

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.grammar.expression import Expression, Number, operator
from frozen.kit.grammar.timeline import DAY_MS, HOUR_MS, Timeline


@operator("the hours since {}", uses=("time",))
def age(rows: Timeline, moment: Number) -> Array:
    return np.asarray((rows.time - rows[moment]) / HOUR_MS)


@operator("the hour of the day", uses=("time",))
def hour(rows: Timeline, zone: str) -> Array:
    """Return the local hour, from 0 up to 24, with the minutes as a fraction."""
    if zone == "UTC":
        return np.asarray(rows.time % DAY_MS / HOUR_MS)
    local = pd.DatetimeIndex(rows.time.astype("datetime64[ms]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return np.asarray(local.to_numpy().astype(np.int64) % DAY_MS / HOUR_MS)


@operator("the time of day, in steps of {} hours", gives="key", uses=("time",))
def time_of_day(rows: Timeline, hours: int, zone: str) -> Array:
    return 1 + (rows[Expression("hour", zone)] // hours).astype(np.int64)


@operator("the day of the week", gives="key", uses=("day",))
def weekday(rows: Timeline) -> Array:
    """Return 1 for Monday, up to 7 for Sunday."""
    return np.asarray(1 + (rows.raw("day") + 3) % 7, np.int64)


@operator("whether it is the weekend", gives="key", uses=("day",))
def weekend(rows: Timeline) -> Array:
    return np.where(weekday(rows) > 5, 2, 1)


@operator("the part of the month", gives="key", uses=("day",))
def part_of_month(rows: Timeline) -> Array:
    """Return 1 to 6, in steps of five days."""
    days = rows.raw("day").astype("datetime64[D]")
    return np.asarray(1 + np.minimum((days - days.astype("datetime64[M]")).astype(np.int64) // 5, 5))


@operator("the month", gives="key", uses=("day",))
def month(rows: Timeline) -> Array:
    return 1 + rows.raw("day").astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
