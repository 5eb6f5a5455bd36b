"""Where one window ends and the next begins: a day, a moment, or a step back from the log's end."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import PlainSerializer, PlainValidator

from frozen.records.moment import AS_TEXT, parse_moment

EPOCH = date(1970, 1, 1)
DAY = timedelta(days=1)
MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000
UNITS = {
    "s": timedelta(seconds=1),
    "m": timedelta(minutes=1),
    "min": timedelta(minutes=1),
    "h": timedelta(hours=1),
    "d": DAY,
    "w": timedelta(weeks=1),
}
LONGEST = timedelta(days=3650)


@dataclass(frozen=True)
class RelativeCut:
    """A cut before the log's end: `-14d` from the end of its last day, `-2h` from that of its last hour."""

    count: int
    unit: str

    def __str__(self) -> str:
        return f"-{self.count}{self.unit}"

    def before(self, last_day: date, last_time: datetime) -> date:
        unit = UNITS[self.unit]
        if unit >= DAY:
            return last_day + DAY - self.count * unit
        midnight = last_time.replace(hour=0, minute=0, second=0, microsecond=0)
        end = last_time.astimezone(UTC) - (last_time - midnight) % unit + unit
        return (end - self.count * unit).astimezone(last_time.tzinfo)


def _duration(text: str) -> RelativeCut:
    found = re.fullmatch(rf"(\d{{1,9}}) ?({'|'.join(UNITS)})", text)
    if not found or int(found[1]) > LONGEST / UNITS[found[2]]:
        raise ValueError(f"{text!r} is not a duration of up to ten years, such as 30m, 2h or 7d")
    return RelativeCut(int(found[1]), found[2])


def _parse_cut(value: Any) -> date | RelativeCut:
    return _duration(str(value)[1:]) if str(value).startswith("-") else parse_moment(value)


def write_gap(gap: timedelta) -> str:
    return f"{int(gap.total_seconds())}s"


def parse_gap(value: Any) -> timedelta:
    """Return the duration. A bare number is days."""
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().removesuffix(".0")
    gap = _duration(f"{text}d" if text.isdecimal() else text)
    return gap.count * UNITS[gap.unit]


Cut = Annotated[date | RelativeCut, PlainValidator(_parse_cut), AS_TEXT]
Gap = Annotated[
    timedelta, PlainValidator(parse_gap), PlainSerializer(write_gap, return_type=str, when_used="json")
]


def in_zone(cut: date, zone: str) -> datetime:
    """Return the moment at which a day begins, or the moment itself with its zone made explicit."""
    moment = cut if isinstance(cut, datetime) else datetime.combine(cut, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))


def clock_change(moment: datetime, zone: str) -> timedelta:
    """Return how far the clocks go back over this wall-clock time: negative if they skip it."""
    wall = moment.replace(tzinfo=ZoneInfo(zone))
    return wall.replace(fold=1).astimezone(UTC) - wall.replace(fold=0).astimezone(UTC)


def clock(cut: date) -> str:
    """Return the column of frozen rows that is compared with this cut's `tick`."""
    return "_clock" if isinstance(cut, datetime) else "day"


def tick(cut: date) -> int:
    """Return epoch milliseconds for a moment, and days since 1970 for a date."""
    return round(cut.timestamp() * 1000) if isinstance(cut, datetime) else (cut - EPOCH).days


def epoch_ms(cut: date, zone: str) -> int:
    """Return the cut in epoch milliseconds, whether it is a date or a moment."""
    return tick(in_zone(cut, zone))


def day_of(cut: date) -> date:
    return cut.date() if isinstance(cut, datetime) else cut


def between(start: date | None, end: date) -> str:
    """Return SQL for the rows from `start`, or from the first, up to `end`."""
    before_end = f"{clock(end)} < {tick(end)}"
    return before_end if start is None else f"{clock(start)} >= {tick(start)} AND {before_end}"
