"""The rows on which expressions are computed. One piece of code serves training, scoring and serving."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from frozen.contracts import CUTOFF, Array, Columns
from frozen.kit.activity import shown_together
from frozen.kit.codes import IndexLookup
from frozen.kit.cutoff import Cutoff
from frozen.kit.feedback import Feedback, cutoffs
from frozen.kit.grammar.expression import OPERATORS, Expression

T = TypeVar("T")
HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
CACHE_BYTES, FEWEST_CACHED = 160 << 20, 8


class Past(Protocol):
    """What rows to score follow: history's timeline, one that follows it, or a server's memory of both."""

    has_requests: bool
    feedback: Feedback

    def fitted(self, name: Hashable, make: Callable[["Timeline"], T]) -> T:
        """Return what `make` learns from history. No later row changes it."""


class Timeline:
    """A table on which expressions are evaluated: history's own rows, or rows that follow a `past`.

    Without feedback, a row of history sees the labels that `Cutoff` allows, and a row to score sees all of
    history's. With it, every row sees those that had arrived by its list's cut-off.
    What is computed from a past is cached with it, so that further rows to score cost only their own work.
    """

    def __init__(
        self,
        table: pd.DataFrame | Columns,
        past: Past | None = None,
        keeps_all: bool = False,
        counts: bool = True,
    ) -> None:
        """Unless it `counts`, its rows add nothing to any aggregate, since the past has them already."""
        self._table, self.past, self.counts = table, past, counts
        self.has_requests: bool = (
            past.has_requests if past is not None else shown_together(self.history) != "none"
        )
        self.feedback: Feedback = past.feedback if past is not None else Feedback.of(self.history)
        self.time = self.raw("time")
        self._room = np.inf if keeps_all else max(CACHE_BYTES // (8 * len(self) + 1), FEWEST_CACHED)
        self._cache: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, expression: Expression) -> Array:
        return self.cached(expression, lambda: self._evaluate(expression))

    def cached(self, name: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` gives, from a cache of the most recently used few hundred megabytes."""
        value: T = self._cache.pop(name) if name in self._cache else make()
        while len(self._cache) > self._room:
            del self._cache[next(iter(self._cache))]
        self._cache[name] = value
        return value

    def fitted(self, name: Hashable, make: Callable[["Timeline"], T]) -> T:
        return self.cached(name, lambda: make(self)) if self.past is None else self.past.fitted(name, make)

    def forget(self) -> None:
        self._cache.clear()

    def raw(self, name: str) -> Array:
        """Return a column that a formula may read. Beyond history, outcomes reach it only by aggregates."""
        if self.past is not None and (name in self.feedback.rules or name.startswith("_")):
            raise KeyError(name)
        return np.asarray(self._table[name])

    def unchecked(self, name: str) -> Array | None:
        """Return any column, or None. It is for aggregates, which mind when each outcome arrives."""
        return np.asarray(self._table[name]) if name in self._table else None

    @property
    def history(self) -> pd.DataFrame:
        assert self.past is None and isinstance(self._table, pd.DataFrame)
        return self._table

    @cached_property
    def cutoff(self) -> Array:
        """With feedback, the logged time of the first row of each row's list."""
        given = self.unchecked(CUTOFF)
        return cutoffs(self.raw("group"), self.time) if given is None else given

    def factorized(self, name: Hashable, values: Callable[["Timeline"], Array]) -> Array:
        """Return the values as small integers from 1, in history's numbering. Unseen values come last."""
        if self.past is None:
            return np.asarray(self.cached(("factorized", name), lambda: pd.factorize(values(self))[0] + 1))

        return self._numbered(name, values, values(self))

    def codes_like(self, key: Expression, values: Array) -> Array:
        """Return the codes that these values would have as values of the key."""
        return np.where(values != 0, self._numbered(key, lambda each: each[key], values), 0)

    def _numbered(self, name: Hashable, of_history: Callable[["Timeline"], Array], values: Array) -> Array:
        seen = self.fitted(("seen", name), lambda past: IndexLookup(pd.unique(of_history(past))))
        code: Array = seen(values) + 1
        code[code == 0] = len(seen) + 1
        return code

    def codes(self, key: Expression) -> Array:
        """Return the key's values as small integers from 1, or 0 where it is missing."""

        def numbers() -> Array:
            return np.where(self[key] != 0, self.factorized(key, lambda each: each[key]), 0)

        return self.cached(("codes", key), numbers)

    @cached_property
    def label(self) -> Array:
        """The labels of history's rows."""
        return np.asarray(self.history["label"], float)

    def as_of_tables(
        self, name: Hashable, learn: Callable[["Timeline", Array], T]
    ) -> Iterator[tuple[T, Array]]:
        """Yield, for each stretch, what `learn` makes of the rows before it, and the rows that may use it."""
        if self.past is None:
            for known, own in self._splits:
                yield learn(self, known), own
        else:
            yield (
                self.fitted(("table", name), lambda past: learn(past, np.arange(len(past)))),
                np.arange(len(self)),
            )

    def statistic(
        self, name: Hashable, number: Expression, measure: Callable[[Array], T]
    ) -> Iterator[tuple[T, Array | slice]]:
        """Yield `measure` of history's values of a number, with the rows that may use it.

        A later row's value of a number that reads outcomes holds this row's outcome. Such a number is
        therefore measured on earlier stretches only, and the first stretch gets nothing.
        """
        if number.reads_outcomes:
            yield from self.as_of_tables((name, number), lambda past, known: measure(past[number][known]))
        else:
            yield self.fitted((name, number), lambda past: measure(past[number])), slice(None)

    @cached_property
    def _splits(self) -> list[tuple[Array, Array]]:
        splits = Cutoff.of(self.history).splits()
        return [(np.flatnonzero(known), np.flatnonzero(own)) for known, own in splits if known.any()]

    def _evaluate(self, expression: Expression) -> Array:
        with np.errstate(all="ignore"):
            values = OPERATORS[expression.operator].function(self, *expression.arguments)
        has_infinities = values.dtype.kind == "f" and np.isinf(values).any()
        return np.where(np.isinf(values), np.nan, values) if has_infinities else values


class HistoryCache:
    """The timelines of the last `size` histories, for a caller that scores many tables against the same few.

    Blocks call `compute` themselves, so the owner cannot pass it in. It calls them inside `in_use`.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_id: dict[int, Timeline] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _cache_in_use.set(self)
        try:
            yield
        finally:
            _cache_in_use.reset(token)

    def timeline(self, history: pd.DataFrame) -> Timeline:
        key = id(history)  # the timeline holds the table, so its id cannot pass to another
        past = self._by_id.pop(key) if key in self._by_id else Timeline(history, keeps_all=True)
        self._by_id[key] = past
        if len(self._by_id) > self._size:
            del self._by_id[next(iter(self._by_id))]
        return past


_cache_in_use: ContextVar[HistoryCache | None] = ContextVar("history cache", default=None)


def compute(
    expressions: Sequence[Expression], history: pd.DataFrame, rows: pd.DataFrame | None = None
) -> list[Array]:
    """Return each expression's values for the rows to score or, with none, for history's own rows."""
    if rows is None:
        timeline = Timeline(history)
    else:
        cache = _cache_in_use.get()
        timeline = Timeline(rows, cache.timeline(history) if cache else Timeline(history))
    return [timeline[expression] for expression in expressions]


def look_up(table: Array, code: Array) -> Array:
    """Return each code's entry in a table whose last entry stands for every code that history lacks."""
    return np.asarray(table[np.minimum(code, len(table) - 1)])
