"""Error analysis of a candidate on the early history: what its features are worth, and what it leaves."""

import copy
from contextlib import suppress

import numpy as np

from agent.research.analysis.past import EarlyHistory
from agent.research.own_code import has_own_features
from frozen import kit
from frozen.candidate import Candidate
from frozen.contracts import CUTOFF, KEYS, Array, Columns
from frozen.data.dataset.bins import Bins
from frozen.data.dataset.parquet import arrow
from frozen.guard.jobs import open_job
from frozen.kit.discovery import pairs
from frozen.kit.discovery.residuals import Residuals
from frozen.kit.discovery.terms import Backfit
from frozen.kit.grammar import Expression
from frozen.kit.grammar.formula import write
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.runner.job import Feed
from frozen.training.importance import columns_to_shuffle, shuffled
from frozen.training.own_features import own_features

CLEAR = 2.5
"""The standard errors from which a residual is starred."""
PAIRS_TRIED = 20
WEAK_SPOTS = 2


class ParentFit:
    def __init__(self, candidate: Candidate, past: EarlyHistory, runner: Runner) -> None:
        self._past = past
        stretch = kit.stretches(past.history)
        self._late: Array = stretch >= np.median(np.unique(stretch))
        self._label = past.history["label"].to_numpy()

        finds = [Expression.from_json(find["expression"]) for find in past.scan["finds"]]
        self._columns = columns_to_shuffle(past.schema, (name for find in finds for name in find.columns))
        self.importances: dict[str, float] = {}
        """What the metric loses when each column is shuffled, the largest first."""
        self.printed = ""

        scores, given = np.full(len(self._label), np.nan), _formulas(candidate, past)
        with suppress(Refused):  # half of the past may be too little for it, and questions still get answers
            given |= (
                named_in(candidate, own_features(candidate, past.table, past.schema, runner))
                if has_own_features(candidate)
                else {}
            )
            scores[self._late] = self._fit(candidate, runner)
        found = {str(find): past.rows[find] for find in finds}
        self.worth = kit.worth(given, found, past.history, past.schema) if given else {}
        """What each feature that a researcher gave it adds to the stronger ones."""

        # The base model and the features stand in for the parent on the rows that it was fitted on.
        self._terms = Backfit(Residuals.of(past.history, past.base))
        for name, values in (found | given | {"parent": scores}).items():
            self._terms.add(name, values)
        self._terms.sweep(6)
        self._residuals = self._terms.residuals

    def evidence(self, values: Array) -> float:
        """Return the log Bayes factor that these values explain some of the residuals."""
        return self._residuals.evidence_for(values)

    def joint_evidence(self, features: Columns) -> float:
        """Return the evidence for the features together: for each, best first, given those before it."""
        fit, total = Backfit(copy.deepcopy(self._residuals)), 0.0
        for name in sorted(features, key=lambda name: -self.evidence(features[name])):
            total += max(fit.residuals.evidence_for(features[name]), 0)
            fit.add(name, features[name])
            fit.sweep(2)
        return total

    def describe(self, bins: Bins) -> list[tuple[float, str]]:
        """Return, for each bin that may be shown, its residual in standard errors and its figures."""
        lines = []
        for name, rows in bins.shown(self._past.users).items():
            error = self._residuals.error[rows]
            clarity = abs(error.sum()) / np.sqrt(self._residuals.weight[rows].sum())
            figures = f"{rows.mean():.0%} {self._label[rows].mean():.2f} {error.mean():+.2f}"
            star = "*" if clarity > CLEAR else ""
            lines.append((clarity, f"{name}: {figures}{star}"))
        return lines

    def weak_spots(self) -> list[str]:
        """Return the columns, or pairs of them, with the largest residuals, each with its worst bin."""
        past, kinds = self._past, {column.name: column.kind for column in self._past.schema.columns}
        axes = [Expression("hour", past.schema.time_zone), Expression("count", Expression("column", "user"))]
        for name in self._columns:
            column, kind = Expression("column", name), kinds.get(name)
            if kind in ("category", "number"):
                axes.append(column)
            elif kind == "time":
                axes.append(Expression("age", column))

        tables = {axis: past.bins(axis, 4, past.every_row) for axis in axes}
        spots = {write(axis): table for axis, table in tables.items()}
        codes = {axis: table.index + 1 for axis, table in tables.items()}
        for a, b in pairs.by_interaction(codes, self._residuals)[:PAIRS_TRIED]:
            spots[f"{write(a)}, {write(b)}"] = tables[a].crossed(tables[b], " & ")

        scores = {name: self.evidence(table.index) for name, table in spots.items()}
        lines = []
        for name in sorted(scores, key=lambda name: -scores[name])[:WEAK_SPOTS]:
            cells = self.describe(spots[name])
            if cells:
                _, worst = max(cells)
                lines.append(f"{name} (score {round(scores[name])}), worst at {worst}")
        return lines

    def _fit(self, candidate: Candidate, runner: Runner) -> Array:
        """Return its scores for the later half of the rows, from a fit on the earlier."""
        past = self._past
        late = past.table.filter(arrow(self._late))
        rows = late.select([*KEYS, *past.schema.names(), *filter(CUTOFF.__eq__, late.column_names)])
        feed = Feed(late, is_streamed=False) if past.schema.feedback else None  # these rows judge nothing
        with open_job(candidate, past.schema, runner.model_copy(update={"seeds": 1}), len(past.table)) as job:
            fit = job.fit(past.table.filter(arrow(~self._late)))
            whole = job.score(fit.state, rows, feed=feed)
            without = {name: job.score(fit.state, shuffled(rows, name), feed=feed) for name in self._columns}
            job.run()

            metric, scores = kit.metric(past.history[self._late]), whole.prediction().scores
            losses = {
                name: metric(scores) - metric(step.prediction().scores) for name, step in without.items()
            }
            self.importances = dict(sorted(losses.items(), key=lambda pair: -pair[1]))
            self.printed = job.printed()
        return scores


def named_in(candidate: Candidate, features: Columns) -> Columns:
    """Return the features under names that are safe to show. One that the code does not spell may be data."""
    source = candidate.blocks["build_features"]
    return {
        name
        if len(name) <= 80 and (f'"{name}"' in source or f"'{name}'" in source)
        else f"feature {number}": values
        for number, (name, values) in enumerate(features.items(), 1)
    }


def _formulas(candidate: Candidate, past: EarlyHistory) -> Columns:
    found = {}
    for text in candidate.listed("expressions"):
        with suppress(ValueError):
            found[text] = past.rows[kit.parse(text, past.schema)]
    return found
