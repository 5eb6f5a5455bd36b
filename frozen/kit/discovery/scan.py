"""Screen candidates on a base model's residuals, keep the best one by one, and build on what was kept."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Finding, Schema
from frozen.kit.discovery.background import Background
from frozen.kit.discovery.candidates import Candidates
from frozen.kit.discovery.residuals import Cells, Residuals
from frozen.kit.discovery.tastes import Tastes
from frozen.kit.discovery.terms import Backfit, Curves
from frozen.kit.grammar import Expression, Timeline
from frozen.kit.ranking import metric
from frozen.kit.splits import stretches, whole_users

MAX_ROWS = 150_000
MAX_FINDS = 20
NEAR_MISSES = 10
MAX_SIZE = 3
PASSES = 3
BEAM = 3
DISCOUNT = 0.93
"""For each operator, so that the simpler of two near equals wins."""
FURTHER_DISCOUNTS = {"both": 0.8, "together": 0.95, "kilometres": 0.98}
"""These can mimic a plainer formula, and say less or assume more."""


class Scan(TypedDict):
    """Plain JSON, so that fits on one history can share it."""

    finds: list[dict[str, Any]]
    """The fields of a `Finding` each, best first."""
    near_misses: list[list[Any]]
    """The best expressions of the rest, no two on the same columns."""
    tried: int


def scan(history: pd.DataFrame, schema: Schema, limit: int = MAX_FINDS) -> Scan:
    """The expressions that explain what ids, columns and each user's tastes do not.

    They are chosen without history's last stretch, on which each one's gain is then measured.
    """
    search = Search.of(history, schema, limit)
    return search.result() if search else Scan(finds=[], near_misses=[], tried=0)


class Search:
    def __init__(self, history: pd.DataFrame, schema: Schema, choosing: Array) -> None:
        self.rows = Timeline(history)
        self.kept: list[Expression] = []
        self.tried: set[Expression] = set()
        self._choosing = choosing
        self._outcomes = {"label", *schema.outcomes}

        # Times are left out of the base, so that an age is found and named.
        tastes = Tastes(history, Schema(tuple(each for each in schema.columns if each.kind != "time"), {}))
        self._codes, self._sizes = tastes(history), tastes.sizes
        self.first_base = self._base()
        self._fit = self.fitted_on(self.first_base)

        unexplained = Residuals.of(history, np.zeros(len(history)), choosing)
        self._candidates = Candidates(self.rows, schema, choosing, self._fit.residuals, unexplained)
        self._cells: dict[Expression, Cells] = {}
        """Of those that have shown some evidence. The rest are not looked at again."""
        self._merit: dict[Expression, float] = {}
        self._deepened: set[Expression] = set()

    @classmethod
    def of(cls, history: pd.DataFrame, schema: Schema, limit: int = MAX_FINDS) -> Self | None:
        """A finished search, or None for a history that has only one stretch."""
        history = history[whole_users(history, MAX_ROWS)].reset_index(drop=True)
        stretch = stretches(history)
        if stretch.min() == stretch.max():
            return None
        search = cls(history, schema, stretch < stretch.max())
        search.run(limit)
        return search

    def result(self) -> Scan:
        # Measured over a base that has given up nothing to the finds, or it would take credit from the ids.
        terms, last = self.fitted_on(self.first_base).terms, ~self._choosing
        parts = {found: terms[str(found)](self.rows[found][last]) for found in self.kept}
        whole = self.first_base[last] + sum(parts.values())
        primary = metric(self.rows.history[last])
        gains = {found: primary(whole) - primary(whole - parts[found]) for found in parts}

        best_first = sorted(gains, key=lambda found: -gains[found])
        finds = [
            Finding(str(each), each.columns, round(gains[each], 6), each.to_json()) for each in best_first
        ]
        near_misses = [each.to_json() for each in self.near_misses()]
        return Scan(finds=[asdict(each) for each in finds], near_misses=near_misses, tried=len(self.tried))

    def score(self, expression: Expression) -> float:
        """The log Bayes factor that it explains what the finds leave, to hold against `threshold`."""
        cells = Cells.of(self.rows[expression][self._choosing])
        return self._fit.residuals.evidence(cells)[0] if cells else 0

    def run(self, limit: int) -> None:
        self._try(self._candidates.first())
        for number in range(PASSES):
            before = set(self.kept)
            while len(self.kept) < limit and self._keep_best():
                pass
            if number == 0 and self._plain_numbers():
                self._fit = self.fitted_on(self._base())
            self._prune()
            if set(self.kept) == before:
                break
            self._screen(list(self._merit))

    def fitted_on(self, base: Array) -> Backfit:
        fit = Backfit(Residuals.of(self.rows.history, base, self._choosing))
        for expression in self.kept:
            fit.add(str(expression), self.rows[expression][self._choosing])
        fit.settle(4)
        return fit

    def near_misses(self) -> list[Expression]:
        best: dict[frozenset[str], Expression] = {}
        for each in sorted(self._merit, key=self._merit.__getitem__, reverse=True):
            if self._merit[each] > 0 and each.size and self.rows[each].dtype.kind == "f":
                best.setdefault(frozenset(each.columns), each)
            if len(best) == NEAR_MISSES:
                break
        return list(best.values())

    @property
    def threshold(self) -> float:
        """Enough for the number of tries. On many rows a find must also be large enough to matter."""
        return max(math.log(2 * len(self.tried)), len(self._fit.residuals.label) / 1e4)

    def _plain_numbers(self) -> Columns:
        plain = [each for each in self.kept if self._outcomes.isdisjoint(each.columns)]
        return {str(each): self.rows[each] for each in plain if self.rows[each].dtype.kind == "f"}

    def _base(self) -> Array:
        """Held out, row by row. Once there are finds, the ids' weights give up what those explain."""
        history, numbers = self.rows.history, self._plain_numbers()
        offset = np.zeros(len(history))
        if numbers:
            offset = Curves(numbers, history, offset, sweeps=4)(numbers)
        background = Background(self._codes, self._sizes, history, offset)
        return np.asarray(sum(background.held_out.values()))

    def _try(self, expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            if expression in self.tried:
                continue
            self.tried.add(expression)
            cells = Cells.of(self.rows[expression][self._choosing])
            merit = self._judge(expression, cells) if cells else 0
            if cells and merit > 0:
                self._cells[expression], self._merit[expression] = cells, merit

    def _screen(self, expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            self._merit[expression] = self._judge(expression, self._cells[expression])

    def _judge(self, expression: Expression, cells: Cells) -> float:
        discount = DISCOUNT**expression.size * FURTHER_DISCOUNTS.get(expression.operator, 1)
        return self._fit.residuals.evidence(cells)[0] * discount

    def _leaders(self) -> list[Expression]:
        """The best few that pass. Evidence mostly falls as terms are added, so the rest can wait."""
        fresh: set[Expression] = set()
        while True:
            top = heapq.nlargest(4 * BEAM, self._merit, key=self._merit.__getitem__)
            top = [each for each in top if self._merit[each] >= self.threshold]
            if fresh.issuperset(top[:BEAM]):
                return top[:BEAM]
            self._screen(each for each in top if each not in fresh)
            fresh.update(top)

    def _keep_best(self) -> bool:
        # A formula near the top may be part of a better one, which should then get the credit.
        leaders = self._leaders()
        while any(map(self._may_deepen, leaders)):
            for leader in filter(self._may_deepen, leaders):
                self._deepened.add(leader)
                self._try(self._candidates.deeper(leader))
            leaders = self._leaders()
        if leaders:
            self._keep(leaders[0])
            self._fit.settle(2)
        return bool(leaders)

    def _may_deepen(self, expression: Expression) -> bool:
        is_shallow = 0 < expression.size < MAX_SIZE + (expression.operator == "both")
        return (
            is_shallow and expression not in self._deepened and self._outcomes.isdisjoint(expression.columns)
        )

    def _keep(self, expression: Expression) -> None:
        self._fit.add(str(expression), self.rows[expression][self._choosing])
        self.kept.append(expression)
        del self._merit[expression]

    def _prune(self) -> None:
        """Drop a find that later ones have made needless, or swap it for a better one on the same columns."""
        for expression in self.kept[::-1]:
            self.kept.remove(expression)
            self._fit.remove(str(expression))
            self._fit.settle(2)

            columns = set(expression.columns)
            kin = [expression, *(each for each in self._merit if columns.issuperset(each.columns))]
            self._screen(kin)
            best = max(kin, key=self._merit.__getitem__)
            if self._merit[best] >= self.threshold:
                self._keep(best)
                self._fit.settle(1)
