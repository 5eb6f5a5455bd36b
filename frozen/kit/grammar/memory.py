"""What a server keeps in place of history: what the formulas have fitted, and their aggregates' events.

Events from before the horizon are folded into one for each key, so memory grows with the keys and not with
the rows.
"""

import copy
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns
from frozen.kit.codes import IndexLookup
from frozen.kit.feedback import Feedback
from frozen.kit.grammar.aggregates import Aggregate, Stream, events_of
from frozen.kit.grammar.expression import Expression
from frozen.kit.grammar.running import SortedEvents
from frozen.kit.grammar.timeline import DAY_MS, HOUR_MS, Timeline

T = TypeVar("T")
SMALLEST_LEVEL, GROWTH = 500, 4


@dataclass
class _Level:
    key: Array
    at: Array
    values: Columns
    """What the events add to each aggregate, by its `repr`."""
    _running: dict[Aggregate, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.key)

    @classmethod
    def joined(cls, levels: Sequence[Self]) -> Self:
        key, at = np.concatenate([each.key for each in levels]), np.concatenate([each.at for each in levels])
        return cls(
            key,
            at,
            {name: np.concatenate([each.values[name] for each in levels]) for name in levels[0].values},
        )

    @cached_property
    def sorted(self) -> SortedEvents:
        return SortedEvents(self.key, self.at)

    def running(self, aggregate: Aggregate) -> Array:
        found = self._running.get(aggregate)
        if found is None:
            found = self._running[aggregate] = self.sorted.running(
                aggregate.total, self.values[repr(aggregate)]
            )
        return found

    def folded(self, stream: Stream, aggregates: Iterable[Aggregate], before: int, expires: bool) -> "_Level":
        """Return it with one event for each key's old ones. With `expires`, an idle key is dropped."""
        is_old = self.at < before
        is_folded = is_old & pd.Index(self.key).isin(self.key[~is_old]) if expires else is_old
        code, keys = pd.factorize(self.key[is_folded])

        def totals(each: Aggregate) -> Array:
            values = self.values[repr(each)]
            found = each.total.by_code(code, values[is_folded], len(keys))
            return found if values.dtype.kind == "f" else found.astype(np.int64)

        # A row from before the fold gets no folded outcome, since its own may be among them.
        at = np.full(
            len(keys), before - 1 if stream.outcome or stream.by_cutoff else self.at.min(initial=before)
        )
        old = _Level(keys, at, {repr(each): totals(each) for each in aggregates})
        newer = {name: values[~is_old] for name, values in self.values.items()}
        return _Level.joined([old, _Level(self.key[~is_old], self.at[~is_old], newer)])


def with_level(
    levels: Sequence[T], new: T, size: Callable[[T], int], join: Callable[[list[T]], T]
) -> list[T]:
    """Return the levels with a new one. Small ones are joined, so there are few, and each seldom changes."""
    kept, merged, rows = list(levels), [new], size(new)
    while kept and size(kept[-1]) < max(GROWTH * rows, SMALLEST_LEVEL):
        merged.insert(0, kept.pop())
        rows += size(merged[0])
    return [*kept, join(merged)]


class Memory:
    """A past for rows to score. It never changes: `plus` and `folded` return another."""

    def __init__(self, expressions: Sequence[Expression], stored: dict[str, Any]) -> None:
        """`stored` is what the method of that name gave."""
        self._expressions = expressions
        self.has_requests: bool = stored["has_requests"]
        self.feedback = Feedback(*stored["feedback"])
        self._tables: dict[str, Any] = stored["tables"]
        self._lookups: Columns = stored["lookups"]
        self._levels = {name: [_Level(*each)] for name, each in stored["levels"].items()}

        self._fitted: dict[Hashable, Any] = {}
        self._names: dict[Stream, str] = {}
        self._hours: dict[Aggregate, float] = {}
        """The aggregates that the expressions have asked for, and how far back."""
        self._has_all = False
        self._history: Timeline | None = None

    @classmethod
    def of(cls, expressions: Sequence[Expression], history: Timeline) -> Self:
        feedback = history.feedback.rules, history.feedback.zone
        empty = {"has_requests": history.has_requests, "feedback": feedback, "tables": {}, "lookups": {}}
        memory = cls(expressions, empty | {"levels": {}})
        memory._history = history
        memory._discover({name: history.history[name].to_numpy() for name in history.history})
        memory._history = None
        return memory._with_events(history)

    def stored(self) -> dict[str, Any]:
        """Return it with no class of the kit's, so that any copy of the kit can unpickle it."""
        levels = {name: _Level.joined(each) for name, each in self._levels.items()}
        return {
            "has_requests": self.has_requests,
            "feedback": (self.feedback.rules, self.feedback.zone),
            "tables": self._tables,
            "lookups": self._lookups,
            "levels": {name: (each.key, each.at, each.values) for name, each in levels.items()},
        }

    def fitted(self, name: Hashable, make: Callable[[Timeline], T]) -> T:
        if name not in self._fitted:
            text = repr(name)
            if self._history is not None:
                made = self._history.fitted(name, make)
                if isinstance(made, IndexLookup):
                    self._lookups[text] = made.distinct
                else:
                    self._tables[text] = made
            self._fitted[name] = (
                IndexLookup(self._lookups[text]) if text in self._lookups else self._tables[text]
            )
        found: T = self._fitted[name]
        return found

    def levels(self, aggregate: Aggregate, hours: float) -> Sequence[_Level]:
        if self._hours.get(aggregate, -1) < hours:
            self._hours[aggregate] = hours
        return [] if self._history is not None else self._levels[self._name(aggregate.stream)]

    def plus(self, rows: Columns) -> Self:
        """Return the memory with these rows' impressions and outcomes."""
        self._discover(rows)
        return self._with_events(Timeline(rows, self, keeps_all=True))

    def folded(self, newest: int, horizon: int, transient: Collection[str]) -> Self:
        """Return the memory with old events folded, and without the idle keys of `transient` columns."""
        if not self._has_all:  # nothing has been added since it was stored
            return self
        levels = {}
        for stream, aggregates in self._by_stream().items():
            # A count of the last so many hours needs that many, also for a row that comes a day late.
            hours = max(self._hours[each] for each in aggregates)
            before = newest - max(horizon, round(hours * HOUR_MS) + DAY_MS if hours else 0)
            whole = _Level.joined(self._levels[self._name(stream)])
            levels[self._name(stream)] = [
                whole.folded(stream, aggregates, before, _expires(stream.key, transient))
            ]
        return self._with_levels(levels)

    def _discover(self, rows: Columns) -> None:
        """Learn which aggregates and tables the expressions use, by computing them for one row."""
        if not self._has_all:
            timeline = Timeline({name: values[-1:] for name, values in rows.items()}, self, keeps_all=True)
            for expression in self._expressions:
                timeline[expression]
            self._has_all = True

    def _with_events(self, rows: Timeline) -> Self:
        levels = {}
        for stream, aggregates in self._by_stream().items():
            key, events = events_of(rows, stream)
            new = _Level(key, events.at, {repr(each): each.values(rows, events) for each in aggregates})
            name = self._name(stream)
            levels[name] = with_level(self._levels.get(name, []), new, len, _Level.joined)
        return self._with_levels(levels)

    def _with_levels(self, levels: dict[str, list[_Level]]) -> Self:
        changed = copy.copy(self)
        changed._levels = levels
        return changed

    def _by_stream(self) -> dict[Stream, list[Aggregate]]:
        found: dict[Stream, list[Aggregate]] = {}
        for aggregate in list(self._hours):
            found.setdefault(aggregate.stream, []).append(aggregate)
        return found

    def _name(self, stream: Stream) -> str:
        if stream not in self._names:
            self._names[stream] = repr(stream)
        return self._names[stream]


def _expires(key: Expression | None, transient: Collection[str]) -> bool:
    if key is None or key.operator not in ("column", "both"):
        return False
    return key.arguments[0] in transient or any(_expires(part, transient) for part in key.parts)
