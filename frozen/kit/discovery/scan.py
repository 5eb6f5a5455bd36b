"""Screen candidates on a base model's residuals, keep the best one by one, and build on what was kept."""

import heapq
import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from frozen.contracts import Array, Finding, Schema
from frozen.kit.discovery.additive import Backfit, Cells, Residuals, list_numbers
from frozen.kit.discovery.candidates import Candidates
from frozen.kit.grammar import Expression, Timeline
from frozen.kit.splits import stretches
from frozen.scoring.metrics import Lists

MAX_ROWS = 150_000
MAX_FINDS = 16
MAX_SIZE = 3
PASSES = 3
BEAM = 4
DISCOUNT = 0.93
"""For each operator, so that the simpler of two near equals wins."""
CROSS_DISCOUNT = 0.8
"""A table of cells can mimic a formula, and says less."""


def scan(
    history: pd.DataFrame, schema: Schema, score: Array, limit: int = MAX_FINDS
) -> dict[Expression, Finding]:
    """The expressions that explain what `score` does not, best first. `score` must be held out, row by row.

    They are chosen without history's last stretch, on which each one's gain is then measured.
    """
    sampled = _whole_users(history)
    history, score = history[sampled].reset_index(drop=True), score[sampled]
    stretch = stretches(history)
    if stretch.min() == stretch.max():
        return {}

    choosing = stretch < stretch.max()
    search = _Search(history, schema, score, choosing)
    search.run(limit)

    parts = {found: search.fit.terms[str(found)](search.rows[found][~choosing]) for found in search.kept}
    whole = score[~choosing] + sum(parts.values())
    lists = Lists(*(history[name].to_numpy()[~choosing] for name in ("user", "label", "group")))
    gains = {
        found: lists.evaluate(whole).primary - lists.evaluate(whole - parts[found]).primary for found in parts
    }
    best_first = sorted(gains, key=lambda found: -gains[found])
    return {
        each: Finding(str(each), each.columns, round(gains[each], 6), each.to_json()) for each in best_first
    }


def _whole_users(history: pd.DataFrame) -> Array:
    """Ids are hashes, so the lowest are a fair draw. Of users with very many rows, the latest are taken."""
    user = history["user"].to_numpy()
    drawn = user <= np.sort(user)[:MAX_ROWS][-1]
    return np.asarray(drawn & (np.cumsum(drawn[::-1])[::-1] <= 2 * MAX_ROWS))


class _Search:
    def __init__(self, history: pd.DataFrame, schema: Schema, score: Array, choosing: Array) -> None:
        self.rows = Timeline(history)
        self.kept: list[Expression] = []
        self.fit = Backfit(
            Residuals(history["label"].to_numpy()[choosing], list_numbers(history)[choosing], score[choosing])
        )
        self._choosing = choosing
        self._candidates = Candidates(self.rows, schema)
        self._outcomes = {"label", *schema.outcomes}
        self._cells: dict[Expression, Cells | None] = {}
        self._evidence: dict[Expression, float] = {}
        self._deepened: set[Expression] = set()

    def run(self, limit: int) -> None:
        self._screen(self._candidates.numbers)
        self._screen(self._candidates.compound(self._evidence.copy()))
        for _ in range(PASSES):
            before = set(self.kept)
            while len(self.kept) < limit and self._keep_best():
                pass
            self._prune()
            if set(self.kept) == before:
                break
            self._screen(list(self._evidence))

    @property
    def _threshold(self) -> float:
        """Enough for the number of tries. On many rows a find must also be large enough to matter."""
        return max(math.log(2 * len(self._cells)), self._choosing.sum() / 1e4)

    def _screen(self, expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            if expression not in self._cells:
                self._cells[expression] = Cells.of(self.rows[expression][self._choosing])
            cells = self._cells[expression]
            if cells and expression not in self.kept:
                self._evidence[expression] = self.fit.residuals.evidence(cells)[0]

    def _merit(self, expression: Expression) -> float:
        is_cross = expression.operator == "both"
        return self._evidence[expression] * DISCOUNT**expression.size * (CROSS_DISCOUNT if is_cross else 1)

    def _leader(self) -> Expression | None:
        """Evidence mostly falls as terms are added, so only the leader is screened again."""
        fresh = set()
        while self._evidence:
            leader = max(self._evidence, key=self._merit)
            if self._merit(leader) < self._threshold:
                break
            if leader in fresh:
                return leader
            self._screen([leader])
            fresh.add(leader)
        return None

    def _keep_best(self) -> bool:
        leader = self._leader()
        # A formula near the top may be part of a better one, which should then get the credit.
        while leader:
            top = heapq.nlargest(BEAM, self._evidence, key=self._merit)
            rivals = [each for each in top if self._merit(each) >= self._threshold and self._may_deepen(each)]
            if not rivals:
                break
            for rival in rivals:
                self._deepened.add(rival)
                self._screen(self._candidates.deeper(rival))
            leader = self._leader()
        if leader:
            self._keep(leader)
            self.fit.settle(3)
        return leader is not None

    def _may_deepen(self, expression: Expression) -> bool:
        if expression in self._deepened:
            return False
        is_number = self.rows[expression].dtype.kind == "f"
        return is_number and 0 < expression.size < MAX_SIZE and self._outcomes.isdisjoint(expression.columns)

    def _keep(self, expression: Expression) -> None:
        cells = self._cells[expression]
        assert cells
        self.fit.add(
            str(expression), self.rows[expression][self._choosing], self.fit.residuals.evidence(cells)[1]
        )
        self.kept.append(expression)
        del self._evidence[expression]

    def _prune(self) -> None:
        """Drop a find that later ones have made needless, or swap it for a better one on the same columns."""
        for expression in self.kept[::-1]:
            self.kept.remove(expression)
            self.fit.remove(str(expression))
            self.fit.settle(2)

            columns = set(expression.columns)
            kin = [expression, *(each for each in self._evidence if columns.issuperset(each.columns))]
            self._screen(kin)
            best = max(kin, key=self._merit)
            if self._merit(best) >= self._threshold:
                self._keep(best)
                self.fit.settle(1)
