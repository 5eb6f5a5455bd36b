"""Screen candidates on a base model's residuals, keep the best one by one, and build on what was kept."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Finding, Schema
from frozen.kit.discovery import weak_terms
from frozen.kit.discovery.base_model import ScanBase
from frozen.kit.discovery.candidates import ExpressionSource
from frozen.kit.discovery.column_facts import ColumnFacts
from frozen.kit.discovery.residuals import BinnedFeature, Curvatures, Residuals
from frozen.kit.discovery.terms import Backfit
from frozen.kit.grammar import Expression, Timeline
from frozen.kit.ranking import metric, pair_loss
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
CLEAR_LOSS = 3
"""In log likelihood on the last stretch. A weak but real find often loses a little there by chance."""
COST_OF_A_CLAUSE = 3
"""In evidence, each time that a formula is built on another. The best of its many variants gains by luck."""
WEAK_FINDS = 48


class Scan(TypedDict):
    """A scan's result, as plain JSON, so that fits on one history can share it."""

    finds: list[dict[str, Any]]
    """The fields of a `Finding` each, best first."""
    unproven: list[list[Any]]
    """Expressions that neither gain nor clearly lose on the last stretch. They are no findings."""
    near_misses: list[list[Any]]
    """The best expressions of the rest, no two on the same columns."""
    weak: list[list[Any]]
    """The simple numbers that a second scan takes from the residuals of all the finds."""
    weak_gain: float
    """What those add to the log likelihood of the last stretch."""
    tried: int


NOTHING = Scan(finds=[], unproven=[], near_misses=[], weak=[], weak_gain=0, tried=0)


def scan(history: pd.DataFrame, schema: Schema, limit: int = MAX_FINDS) -> Scan:
    """Return the expressions that explain what ids, columns and each user's tastes do not.

    They are chosen without history's last stretch, a holdout on which each one's gain is then measured.
    """
    search = FeatureSearch.of(history, schema, limit)
    return search.result() if search else NOTHING


class FeatureSearch:
    """Forward selection of expressions on the rows in `is_selection`. The rest are its holdout."""

    def __init__(self, history: pd.DataFrame, schema: Schema, is_selection: Array) -> None:
        self.rows = Timeline(history)
        self.kept: list[Expression] = []
        self.tried: set[Expression] = set()
        self._is_selection = is_selection

        self._base = ScanBase(history, schema)
        self._bases = [self._base.held_out()]
        self._fit = self.fitted_on(self._bases[0])

        unexplained = Residuals.of(history, np.zeros(len(history)), is_selection)
        facts = ColumnFacts(self.rows, schema, is_selection, self._fit.residuals, unexplained)
        self._candidates = ExpressionSource(facts)
        self._bins: dict[Expression, BinnedFeature] = {}
        """The bins of the expressions that have shown some evidence. The rest are not looked at again."""
        self._simple_numbers: dict[Expression, BinnedFeature] = {}
        self._evidence: dict[Expression, float] = {}
        self._deepened: set[Expression] = set()
        self._curvatures: Curvatures = {}
        self._clauses: dict[Expression, int] = {}
        self._design_effects: dict[Expression, float] = {}
        self._passed: set[Expression] = set()
        self._units = [pd.factorize(history[name][is_selection])[0] for name in ("user", "item", "day")]

    @classmethod
    def of(cls, history: pd.DataFrame, schema: Schema, limit: int = MAX_FINDS) -> Self | None:
        """Return a finished search, or None for a history that has only one stretch."""
        history = history[whole_users(history, MAX_ROWS)].reset_index(drop=True)
        stretch = stretches(history)
        if stretch.min() == stretch.max():
            return None
        search = cls(history, schema, stretch < stretch.max())
        search.run(limit)
        return search

    def result(self) -> Scan:
        # The metric is too noisy to condemn a term, so the smooth loss does that.
        last = self.rows.history[~self._is_selection]
        loss, positives, useful = pair_loss(last), float(last["label"].sum()), self.kept

        def likelihood(scores: Array) -> float:
            return -positives * loss(scores)

        while gains := self._gains(useful, likelihood):
            worst = min(gains, key=gains.__getitem__)
            if gains[worst] > -CLEAR_LOSS:
                break
            useful = [each for each in useful if each != worst]

        gains = self._gains(useful, metric(last))
        best_first = sorted(gains, key=lambda found: -gains[found])
        finds = [Finding(str(each), each.columns, gains[each], each.to_json()) for each in best_first]
        left = {each: bins for each, bins in self._simple_numbers.items() if each not in self.kept}
        weak = weak_terms.choose(left, self._fit.residuals, WEAK_FINDS)
        return Scan(
            finds=[asdict(each) for each in finds if each.gain > 0],
            unproven=[each.expression for each in finds if each.gain <= 0],
            near_misses=[each.to_json() for each in self.near_misses()],
            weak=[each.to_json() for each in weak],
            weak_gain=self._gain_of_weak_terms(weak, likelihood),
            tried=len(self.tried),
        )

    def _gains(self, finds: list[Expression], measure: Callable[[Array], float]) -> dict[Expression, float]:
        """Return what the last stretch loses without each of these.

        The first base mimics a find with noisy weights, and the second has left it all the credit. So each
        side of the comparison gets the base that suits it better.
        """
        last, with_all = ~self._is_selection, []
        without: dict[Expression, list[float]] = {found: [] for found in finds}
        for base in self._bases if finds else ():
            terms = self.fitted_on(base, finds).terms
            parts = {found: terms[str(found)](self.rows[found][last]) for found in finds}
            whole = base[last] + sum(parts.values())
            with_all.append(measure(whole))
            for found in finds:
                without[found].append(measure(whole - parts[found]))
        return {found: round(max(with_all) - max(without[found]), 6) for found in finds}

    def run(self, limit: int) -> None:
        self._screen(self._candidates.first())
        for number in range(PASSES):
            before = set(self.kept)
            while len(self.kept) < limit and self._keep_best():
                pass
            if number == 0 and self._plain_numbers():
                self._bases.append(self._base.held_out(self._plain_numbers()))
                self._fit = self.fitted_on(self._bases[-1])
            if number == 0:  # the strongest finds are in, so the rows' weights have nearly settled
                self._curvatures.clear()
            self._prune()
            if set(self.kept) == before:
                break
            self._rescore(list(self._evidence))

    def fitted_on(self, base: Array, finds: list[Expression] | None = None) -> Backfit:
        fit = Backfit(Residuals.of(self.rows.history, base, self._is_selection))
        for expression in self.kept if finds is None else finds:
            fit.add(str(expression), self.rows[expression][self._is_selection])
        fit.sweep(4)
        return fit

    def near_misses(self) -> list[Expression]:
        best: dict[frozenset[str], Expression] = {}
        for each in sorted(self._evidence, key=self._evidence.__getitem__, reverse=True):
            if self._evidence[each] > 0 and each.size and self.rows[each].dtype.kind == "f":
                best.setdefault(frozenset(each.columns), each)
            if len(best) == NEAR_MISSES:
                break
        return list(best.values())

    def _gain_of_weak_terms(self, numbers: list[Expression], measure: Callable[[Array], float]) -> float:
        """Return what their slopes add to all of the finds on the last stretch."""
        last, values = ~self._is_selection, {str(each): self.rows[each] for each in (*numbers, *self.kept)}
        in_selection = {str(each): values[str(each)][self._is_selection] for each in numbers}
        weak = weak_terms.WeakTerms(in_selection, self._fit.residuals)

        x = {name: each[last] for name, each in values.items()}
        score = self._bases[-1][last] + sum(term(x[name]) for name, term in self._fit.terms.items())
        return round(measure(score + weak(x)) - measure(score), 1)

    @property
    def threshold(self) -> float:
        """The least score of a find. It grows with the expressions tried, and on a long log with the rows."""
        return max(math.log(2 * len(self.tried)), len(self._fit.residuals.label) / 1e4)

    def _plain_numbers(self) -> Columns:
        plain = [each for each in self.kept if not each.reads_outcomes]
        return {str(each): self.rows[each] for each in plain if self.rows[each].dtype.kind == "f"}

    def _screen(self, expressions: Iterable[Expression], clauses: int = 0) -> None:
        for expression in expressions:
            if expression in self.tried:
                continue
            self.tried.add(expression)
            self._clauses[expression] = clauses
            bins = BinnedFeature.of(self.rows[expression][self._is_selection])
            score = self._discounted_evidence(expression, bins) if bins else 0
            if bins and bins.is_ordered and not clauses:
                self._simple_numbers[expression] = bins
            if bins and score > 0:
                self._bins[expression], self._evidence[expression] = bins, score
            elif bins:
                self._curvatures.pop(bins, None)

    def _rescore(self, expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            self._evidence[expression] = self._discounted_evidence(expression, self._bins[expression])

    def _discounted_evidence(self, expression: Expression, bins: BinnedFeature) -> float:
        discount = DISCOUNT**expression.size * FURTHER_DISCOUNTS.get(expression.operator, 1)
        residuals, cost = self._fit.residuals, COST_OF_A_CLAUSE * self._clauses[expression]
        evidence = residuals.evidence(bins, self._curvatures)[0] * discount - cost
        if evidence < self.threshold or expression in self._passed:
            return evidence

        # A design effect is too rough to rank by, so it counts only until the expression has once passed.
        if expression not in self._design_effects:
            self._design_effects[expression] = residuals.design_effect(bins, self._units)
        independent = (
            residuals.evidence(bins, self._curvatures, self._design_effects[expression])[0] * discount - cost
        )
        if independent < self.threshold:
            return independent
        self._passed.add(expression)
        return evidence

    def _leaders(self) -> list[Expression]:
        """Return the best few that pass. Evidence mostly falls as terms are added, so the rest can wait."""
        rescored: set[Expression] = set()
        while True:
            top = heapq.nlargest(4 * BEAM, self._evidence, key=self._evidence.__getitem__)
            top = [each for each in top if self._evidence[each] >= self.threshold]
            if rescored.issuperset(top[:BEAM]):
                return top[:BEAM]
            self._rescore(each for each in top if each not in rescored)
            rescored.update(top)

    def _keep_best(self) -> bool:
        # A formula near the top may be part of a better one, which should then get the credit.
        leaders = self._leaders()
        while any(map(self._may_deepen, leaders)):
            for leader in filter(self._may_deepen, leaders):
                self._deepened.add(leader)
                self._screen(self._candidates.deeper(leader), self._clauses[leader] + 1)
            leaders = self._leaders()
        if leaders:
            self._keep(leaders[0])
            self._fit.sweep(2)
        return bool(leaders)

    def _may_deepen(self, expression: Expression) -> bool:
        limit = MAX_SIZE + 1 if expression.operator == "both" else MAX_SIZE
        is_shallow = 0 < expression.size < limit
        return is_shallow and expression not in self._deepened and not expression.reads_outcomes

    def _keep(self, expression: Expression) -> None:
        self._fit.add(str(expression), self.rows[expression][self._is_selection])
        self.kept.append(expression)
        del self._evidence[expression]

    def _prune(self) -> None:
        """Choose the finds on each find's columns again, since later ones may have made some needless."""
        for columns in dict.fromkeys(frozenset(each.columns) for each in self.kept[::-1]):
            removed = [each for each in self.kept if columns == set(each.columns)]
            for expression in removed:
                self.kept.remove(expression)
                self._fit.remove(str(expression))
            self._fit.sweep(2)

            related = [*removed, *(each for each in self._evidence if columns.issuperset(each.columns))]
            for _ in removed:
                self._rescore(related)
                best = max(related, key=self._evidence.__getitem__)
                if self._evidence[best] < self.threshold:
                    break
                self._keep(best)
                related.remove(best)
                self._fit.sweep(1)
