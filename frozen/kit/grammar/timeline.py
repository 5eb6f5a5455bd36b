"""The rows on which expressions are computed. One piece of code serves training, scoring and serving."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.activity import shown_together
from frozen.kit.codes import Places
from frozen.kit.cutoff import Cutoff
from frozen.kit.grammar.expression import OPERATORS, Expression

T = TypeVar("T")
HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
REMEMBERED_BYTES = 300 << 20


class Timeline:
    """History's own rows, or rows to score that follow a `past`.

    History is cut into stretches, and the rows to score are one more. A row sees labels only from
    earlier stretches, so in training it knows as little as it will when a window is scored.
    What is learnt from a past stays with it, so that further rows to score cost only their own work.
    """

    def __init__(
        self, table: pd.DataFrame, past: "Timeline | None" = None, room: float = REMEMBERED_BYTES
    ) -> None:
        self._table, self.past, self._room = table, past, room
        self._remembered: dict[Hashable, Any] = {}
        self.history: pd.DataFrame = table if past is None else past.history
        self.time = self.raw("time")
        self.has_requests: bool = shown_together(table) != "none" if past is None else past.has_requests

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, expression: Expression) -> Array:
        return self.remember(expression, lambda: self._evaluate(expression))

    @property
    def known(self) -> "Timeline":
        """The timeline of history."""
        return self if self.past is None else self.past

    def remember(self, name: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives. The latest few hundred megabytes are kept."""
        value: T = self._remembered.pop(name) if name in self._remembered else make()
        while self._remembered and len(self._remembered) * 8 * len(self) > self._room:
            del self._remembered[next(iter(self._remembered))]
        self._remembered[name] = value
        return value

    def raw(self, name: str) -> Array:
        return np.array(self._table[name].to_numpy())

    def numbered(self, name: Hashable, values: Callable[["Timeline"], Array]) -> Array:
        """The values as small integers from 1, in history's numbering. Values that it lacks come last."""
        if self.past is None:
            return np.asarray(self.remember(("numbered", name), lambda: pd.factorize(values(self))[0] + 1))

        past, own = self.past, values(self)
        seen = past.remember(("seen", name), lambda: Places(pd.unique(values(past))))
        code: Array = seen(own) + 1
        if not code.all():
            code[code == 0] = len(seen) + 1 + np.unique(own[code == 0], return_inverse=True)[1]
        return code

    def codes(self, key: Expression) -> Array:
        """The key's values as small integers from 1, or 0 where it is missing."""

        def numbers() -> Array:
            return np.asarray(self.numbered(key, lambda each: each[key]) * (self[key] != 0))

        return self.remember(("codes", key), numbers)

    @cached_property
    def label(self) -> Array:
        """Of history's rows alone."""
        return np.asarray(self.history["label"], float)

    def lessons(self, name: Hashable, learn: Callable[["Timeline", Array], T]) -> Iterator[tuple[T, Array]]:
        """What `learn` makes of history's rows with known labels, and the rows that may use it."""
        past = self.past
        if past is None:
            yield from ((learn(self, known), asking) for known, asking in self._splits)
        else:
            lesson = past.remember(("lesson", name), lambda: learn(past, np.arange(len(past))))
            yield lesson, np.arange(len(self))

    def statistic(
        self, name: Hashable, number: Expression, measure: Callable[[Array], T]
    ) -> Iterator[tuple[T, Array | slice]]:
        """What `measure` makes of history's values of a number, and the rows that may use it.

        A later row's value of a number that reads outcomes holds this row's outcome. Such a number is
        therefore measured on earlier stretches only, and the first stretch gets nothing.
        """
        if number.reads_outcomes:
            yield from self.lessons((name, number), lambda past, known: measure(past[number][known]))
        else:
            history = self.known
            yield history.remember((name, number), lambda: measure(history[number])), slice(None)

    @cached_property
    def _splits(self) -> list[tuple[Array, Array]]:
        splits = Cutoff.of(self.history).splits()
        return [(np.flatnonzero(known), np.flatnonzero(own)) for known, own in splits if known.any()]

    def _evaluate(self, expression: Expression) -> Array:
        with np.errstate(all="ignore"):
            values = OPERATORS[expression.operator].function(self, *expression.arguments)
        return np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values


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
        past = self._by_id.pop(key) if key in self._by_id else Timeline(history, room=np.inf)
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
    """From a table by code whose last entry stands for every code that history lacks."""
    return np.asarray(table[np.minimum(code, len(table) - 1)])
