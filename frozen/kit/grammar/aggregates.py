"""An aggregate: a total of the events with a row's key, as of that row. All that a server updates is one."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, cast

import numpy as np

from frozen.contracts import IS_NEW, SHOWN, STAMP, WAS, Array
from frozen.kit.grammar.expression import Expression
from frozen.kit.grammar.rowwise import entries_of, pair_hash
from frozen.kit.grammar.running import SUM, SortedEvents, Total
from frozen.kit.grammar.timeline import HOUR_MS, Past, Timeline, look_up

LONGEST_HOURS = 1e7


class Stream(NamedTuple):
    """Impressions, or the arrivals of one outcome, by a key."""

    key: Expression | None
    """None puts all rows together."""
    outcome: str | None = None
    cells: Expression | None = None
    """With a list or a text, there is an event for each entry, and the entry is a part of the key."""
    by_cutoff: bool = False
    """For impressions whose key or value comes from outcomes, and so belongs to their list's cut-off."""


class Events(NamedTuple):
    row: Array
    at: Array
    is_first: Array
    """Whether it counts its row. A later event of the row only changes the outcome."""
    before: Array
    after: Array

    def change(self, scale: Callable[[Array], Array] = np.asarray) -> Array:
        """Return what each event adds to a sum of the outcome, on that scale."""
        return np.asarray(scale(self.after) - np.where(self.is_first, 0, scale(self.before)))

    def take(self, chosen: Array) -> "Events":
        return Events(*(each[chosen] for each in self))


@dataclass(frozen=True)
class Aggregate:
    stream: Stream
    name: Hashable
    numbers: Callable[[Timeline, Events], Sequence[Array]] = field(compare=False, repr=False)
    """What each event adds to the total."""
    total: Total = SUM

    def values(self, rows: Timeline, events: Events) -> Array:
        with np.errstate(all="ignore"):
            return np.column_stack(self.numbers(rows, events))


class Level(Protocol):
    """Some of a stream's events."""

    @property
    def sorted(self) -> SortedEvents: ...

    def running(self, aggregate: Aggregate) -> Array: ...


class Store(Protocol):
    """A past that holds events, and not rows."""

    def levels(self, aggregate: Aggregate, hours: float) -> Sequence[Level]: ...


def as_of(rows: Timeline, aggregate: Aggregate, hours_ago: float = 0) -> Array:
    """Return the total for each row, or for each entry, of what it may know.

    An outcome that `feedback` does not name is known a stretch at a time. A row of history's first stretch,
    which has no past, then gets NaN.
    """
    stream = aggregate.stream
    if stream.outcome and stream.outcome not in rows.feedback.rules:
        return _by_stretch(rows, aggregate)

    hours_ago = min(max(hours_ago, 0), LONGEST_HOURS)
    levels = _levels(rows, aggregate, hours_ago)

    def places() -> list[Array]:
        row, key = keys(rows, stream)
        before = _knows_until(rows, stream)[row] - round(hours_ago * HOUR_MS)
        return [level.sorted.places(_codes(level, rows, key), before) for level in levels]

    found = None
    for level, at in zip(levels, rows.cached(("places", stream, hours_ago), places), strict=True):
        totals = level.running(aggregate).take(at, axis=0)
        found = totals if found is None else aggregate.total.merge(found, totals)
    assert found is not None
    return found


def keys(rows: Timeline, stream: Stream) -> tuple[Array | slice, Array]:
    """Return the row and the key of each row, or of each entry."""
    key = np.ones(len(rows), np.int64) if stream.key is None else rows[stream.key]
    if stream.cells is None:
        return slice(None), key
    row, entry = entries_of(rows, stream.cells)
    return row, pair_hash(entry, key[row])


def events_of(rows: Timeline, stream: Stream) -> tuple[Array, Events]:
    """Return the keys and the events that the rows add to the stream."""
    kind = stream.outcome, stream.by_cutoff
    events = rows.cached(("events", *kind), lambda: _events(rows, stream))
    row, key = keys(rows, stream)
    if isinstance(row, slice):
        return key[events.row], events

    lengths = np.bincount(row, minlength=len(rows))
    counts = lengths[events.row]
    event = np.repeat(np.arange(len(counts)), counts)
    shifts = lengths.cumsum()[events.row] - counts.cumsum()
    return key[np.arange(len(event)) + shifts[event]], events.take(event)


@dataclass(frozen=True)
class _RowsAsLevel:
    """A timeline's own events. What is made of them is cached with it."""

    rows: Timeline
    stream: Stream

    @property
    def sorted(self) -> SortedEvents:
        def sort() -> SortedEvents:
            key, events = events_of(self.rows, self.stream)
            return SortedEvents(key, events.at)

        return self.rows.cached(("sorted", self.stream), sort)

    def running(self, aggregate: Aggregate) -> Array:
        def scan() -> Array:
            values = aggregate.values(self.rows, events_of(self.rows, self.stream)[1])
            return self.sorted.running(aggregate.total, values)

        return self.rows.cached(aggregate, scan)


def _levels(past: Past | None, aggregate: Aggregate, hours: float) -> Sequence[Level]:
    if past is None:
        return []
    if not isinstance(past, Timeline):
        return cast(Store, past).levels(aggregate, hours)
    own = [_RowsAsLevel(past, aggregate.stream)] if past.counts else []
    return [*_levels(past.past, aggregate, hours), *own]


def _codes(level: Level, rows: Timeline, key: Array) -> Array:
    """Return the keys' codes in a level. History's own impressions have theirs already."""
    is_history = isinstance(level, _RowsAsLevel) and level.rows is rows and rows.past is None
    if is_history and cast(_RowsAsLevel, level).stream.outcome is None:
        return np.asarray(level.sorted.code)
    return level.sorted.code_of(key)


def _knows_until(rows: Timeline, stream: Stream) -> Array:
    if not rows.feedback.rules:
        return rows.time
    if stream.outcome or stream.by_cutoff:
        return rows.cutoff
    return np.asarray(np.minimum(rows.time, rows.cutoff))  # a masked time may be the earlier


def _events(rows: Timeline, stream: Stream) -> Events:
    if stream.outcome:
        return _arrivals(rows, stream.outcome)
    is_new = rows.unchecked(IS_NEW)
    row = np.arange(len(rows)) if is_new is None else np.flatnonzero(is_new)
    return _first_events(row, (rows.cutoff if stream.by_cutoff else rows.time)[row])


def _arrivals(rows: Timeline, outcome: str) -> Events:
    """Return an event for each outcome that is new or has changed. NaN is one that is not known."""
    unknown = np.full(len(rows), np.nan)
    now, was, shown = (
        otherwise if (found := rows.unchecked(name)) is None else found
        for name, otherwise in ((outcome, unknown), (WAS + outcome, unknown), (SHOWN, rows.time))
    )
    is_known, is_first = ~np.isnan(now), np.isnan(was)
    known_from, stamp = rows.feedback.known_from(outcome, shown), rows.unchecked(STAMP + outcome)
    was = np.where(is_first, 0, was)
    if stamp is None:
        changed = np.flatnonzero(is_known & (is_first | (now != was)))
        return Events(changed, *(each[changed] for each in (known_from, is_first, was, now.astype(float))))

    first, late = np.flatnonzero(is_known & is_first), np.flatnonzero(is_known & (now != was))
    at = np.fmax(stamp[late], known_from[late]).astype(np.int64)
    later = Events(late, at, np.zeros(len(late), bool), was[late], now[late])
    return Events(*map(np.concatenate, zip(_first_events(first, known_from[first]), later, strict=True)))


def _first_events(row: Array, at: Array) -> Events:
    zeros = np.broadcast_to(0.0, len(row))
    return Events(row, at, np.broadcast_to(True, len(row)), zeros, zeros)


def _by_stretch(rows: Timeline, aggregate: Aggregate) -> Array:
    key, outcome = aggregate.stream.key, aggregate.stream.outcome

    def codes(each: Timeline) -> Array:
        return each.codes(key) if key else np.zeros(len(each), int)

    def learn(past: Timeline, known: Array) -> Array:
        outcomes = np.nan_to_num(past.history[outcome].to_numpy()[known].astype(float))
        events, code = _first_events(known, past.time[known])._replace(after=outcomes), codes(past)
        return aggregate.total.by_code(code[known], aggregate.values(past, events), code.max() + 2)

    width = aggregate.values(rows, _first_events(np.arange(0), np.arange(0))).shape[1]
    found = np.full((len(rows), width), np.nan)
    for totals, at in rows.as_of_tables(aggregate, learn):
        found[at] = look_up(totals, codes(rows)[at])
    return found


def unless_key_missing(rows: Timeline, key: Expression, values: Array) -> Array:
    return np.where(rows[key] != 0, values, np.nan)


def mean_over_entries(rows: Timeline, cells: Expression, values: Array) -> Array:
    """Return each row's mean of a number that each of its entries has, or NaN if it has none."""
    row, _ = entries_of(rows, cells)
    return np.asarray(np.bincount(row, values, len(rows)) / np.bincount(row, minlength=len(rows)))
