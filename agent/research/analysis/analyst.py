"""Answers for a language model: what the scan saw, where its parent errs, and whatever it asks."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from agent.record.text import one_line
from agent.research.analysis.parent import ParentFit, named_in
from agent.research.analysis.past import EarlyHistory
from frozen.candidate import Candidate
from frozen.contracts import KEYS, Array, Columns
from frozen.data.dataset import ablation
from frozen.data.dataset.bins import Bins
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.parquet import arrow
from frozen.guard import probes, static
from frozen.guard.jobs import open_job
from frozen.guard.trust import trust_in
from frozen.kit.grammar import Expression
from frozen.kit.grammar.expression import FormulaError
from frozen.kit.grammar.formula import parse, parse_one_or_two, write
from frozen.params import Runner
from frozen.refusal import Refusal, Refused
from frozen.training import gates
from frozen.training.own_features import own_features

CELLS, CELLS_IN_A_PAIR = 6, 3
MAX_PRINTED = 1500
NEAR_MISSES = 3
TOO_FEW_USERS = "no answer: it does not part the rows into cells that each have enough users"
POSITIVES = re.compile(r"\s*(among )?positives\s*:", re.IGNORECASE)
PROFILE = re.compile(r"""profile\(\s*["']?(\w+)["']?\s*\)""")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Overview:
    finds: dict[str, float]
    """Each formula, and its gain on rows that did not select it."""
    near_misses: list[str]
    threshold: float
    importances: dict[str, float]
    weak_spots: list[str]
    values: dict[str, list[str]]
    printed: str
    """It and `values` are empty unless values are shared."""
    worth: dict[str, float] = field(default_factory=dict)
    """What each feature that a researcher gave the parent adds to the stronger ones."""
    rows: int = 0


class Analyst:
    def __init__(self, data: Dataset, runner: Runner, share_values: bool) -> None:
        self._data, self._runner, self._share_values = (
            data.with_latest_folds(runner.folds),
            runner,
            share_values,
        )
        self.schema = data.schema
        self._parents: dict[str, ParentFit] = {}

    def overview(self, candidate: Candidate) -> Overview:
        past, parent = self._past, self._parent(candidate)
        return Overview(
            finds={
                write(Expression.from_json(each["expression"])): each["gain"] for each in past.scan["finds"]
            },
            near_misses=[
                write(Expression.from_json(each)) for each in past.scan["near_misses"][:NEAR_MISSES]
            ],
            threshold=past.threshold,
            importances=parent.importances,
            weak_spots=parent.weak_spots(),
            values=past.top_values.values | past.top_values.texts,
            printed=parent.printed[:MAX_PRINTED] if self._share_values else "",
            worth=parent.worth,
            rows=len(past.users),
        )

    def answer(self, question: str, candidate: Candidate) -> str:
        """Answer `profile(COLUMN)`, a formula or two, on all rows or after `positives:` on those alone."""
        past, parent = self._past, self._parent(candidate)  # a fault of the machine is not the question's
        of_positives = POSITIVES.match(question)
        subject = question[of_positives.end() :] if of_positives else question
        rows = past.history["label"].to_numpy() == 1 if of_positives else past.every_row
        profiled = PROFILE.fullmatch(subject.strip())

        def compute() -> str:
            if profiled:
                return f"{past.profile(profiled[1], rows)}; of {rows.sum()} rows"
            expressions = parse_one_or_two(subject, self.schema)
            return (
                self._among_positives(expressions, rows)
                if of_positives
                else self._tabulate(expressions, parent)
            )

        return _or_its_fault(question, compute)

    def try_out(self, formulas: list[str], draft: Candidate | None, candidate: Candidate) -> str:
        """Return the scores of these formulas and of the draft's `own_features`, against the residuals."""
        past, parent = self._past, self._parent(candidate)
        features: Columns = {}
        try:
            if draft:
                static.check(draft, self.schema)
                features = named_in(draft, own_features(draft, past.table, self.schema, self._runner))
        except Refused as refused:
            return f"no answer: the code failed (# hides a number): {refused.refusal.reason}"

        def compute() -> str:
            features.update({text: past.rows[parse(text, self.schema)] for text in formulas})
            each = ", ".join(
                f"{name}: score {round(parent.evidence(values))}" for name, values in features.items()
            )
            return (
                f"score {round(parent.joint_evidence(features))} together, on {len(past.users)} rows. {each}"
            )

        return _or_its_fault(", ".join(formulas), compute)

    def refusal(self, candidate: Candidate, control: Candidate) -> Refusal | None:
        """Return why the gates refuse the candidate on a sample of the early history, if they do."""
        try:
            gates.admit(candidate, control, self._data, self._runner, self._past.window)
        except Refused as refused:
            return refused.refusal
        return self._refusal_when_shuffled(candidate) if trust_in(candidate).needs_probes else None

    def _refusal_when_shuffled(self, candidate: Candidate) -> Refusal | None:
        """Any column may be shuffled after the search, to settle a doubt. Then it is too late to repair."""
        clock = tuple(name for name in self._data.manifest.suspects if name == ablation.CLOCK)
        history, rows = (
            ablation.table(_shuffled(table, self.schema.names()), clock)[0]
            for table in probes.sample(self._data, self._past.window)
        )
        schema, runner = ablation.schema(self.schema, clock), self._runner.model_copy(update={"seeds": 1})
        try:
            with open_job(candidate, schema, runner, len(history)) as job:
                scored = job.score(job.fit(history).state, rows)
                job.run()
                scored.prediction()
        except Refused as refused:
            reason = f"it must also run with its columns shuffled between rows: {refused.refusal.reason}"
            return refused.refusal.model_copy(update={"reason": reason})
        return None

    def printed(self, candidate: Candidate) -> str:
        """Return the end of what the candidate prints on that sample, if values are shared."""
        if not self._share_values:
            return ""
        history, _ = probes.sample(self._data, self._past.window)
        rows = history.slice(len(history) * 4 // 5).select([*KEYS, *self.schema.names()])
        with open_job(candidate, self.schema, self._runner, len(history)) as job:
            job.score(job.fit(history.slice(0, len(history) - len(rows))).state, rows)
            with suppress(Refused):
                job.run()
            return job.printed()[-MAX_PRINTED:]

    @cached_property
    def _past(self) -> EarlyHistory:
        return EarlyHistory(self._data, self._share_values)

    def _parent(self, candidate: Candidate) -> ParentFit:
        if candidate.hash not in self._parents:
            self._parents[candidate.hash] = ParentFit(candidate, self._past, self._runner)
        return self._parents[candidate.hash]

    def _tabulate(self, expressions: list[Expression], parent: ParentFit) -> str:
        past = self._past
        bins = self._cells(expressions, past.every_row)
        lines = [line for _, line in parent.describe(bins)]
        if len(lines) < 2:
            return TOO_FEW_USERS
        values = past.rows[expressions[0]] if len(expressions) == 1 else bins.index
        known = np.count_nonzero(~np.isnan(values))
        return f"score {round(parent.evidence(values))} on {known} rows. {' | '.join(lines)}"

    def _among_positives(self, expressions: list[Expression], rows: Array) -> str:
        shown = self._cells(expressions, rows).shown(self._past.users[rows])
        cells = " | ".join(f"{name}: {cell.mean():.0%}" for name, cell in shown.items())
        return f"of {rows.sum()} positives. {cells}" if len(shown) > 1 else TOO_FEW_USERS

    def _cells(self, expressions: list[Expression], rows: Array) -> Bins:
        if len(expressions) == 1:
            return self._past.bins(expressions[0], CELLS, rows)
        first, second = (self._past.bins(each, CELLS_IN_A_PAIR, rows) for each in expressions)
        return first.crossed(second, " & ")


def _or_its_fault(question: str, compute: Callable[[], str]) -> str:
    try:
        return compute()
    except FormulaError as error:
        return f"no answer: {error}"
    except Exception as error:
        # A resumed run would ask it again. The error's own text may quote the data.
        log.warning(f"The question {one_line(question)!r} failed with {type(error).__name__}.")
        return "no answer: it cannot be computed on this log"


def _shuffled(table: pa.Table, names: list[str]) -> pa.Table:
    rng = np.random.default_rng(0)
    for name in names:
        moved = table[name].take(arrow(rng.permutation(len(table))))
        table = table.set_column(table.schema.get_field_index(name), name, moved)
    return table
