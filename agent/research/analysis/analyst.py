"""Answers for a language model: what the scan saw, where its parent errs, and whatever it asks."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from agent.record.text import one_line
from agent.research.analysis.parent import ParentFit
from agent.research.analysis.past import EarlyHistory
from frozen.candidate import Candidate
from frozen.contracts import KEYS
from frozen.data.dataset.dataset import Dataset
from frozen.guard import probes
from frozen.guard.jobs import open_job
from frozen.kit.grammar import Expression
from frozen.kit.grammar.expression import FormulaError
from frozen.kit.grammar.formula import parse_one_or_two, write
from frozen.params import Runner
from frozen.refusal import Refusal, Refused
from frozen.training import gates

CELLS, CELLS_IN_A_PAIR = 8, 3
MAX_PRINTED = 1500
NEAR_MISSES = 4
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
    """The last two are empty unless values are shared."""


class Analyst:
    def __init__(self, data: Dataset, runner: Runner, share_values: bool) -> None:
        self._data, self._runner, self._share_values = data, runner, share_values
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
        )

    def answer(self, question: str, candidate: Candidate) -> str:
        """Answer `profile(COLUMN)`, a formula, or two with a comma between. A bad question gets its fault."""
        profiled = PROFILE.fullmatch(question.strip())
        # Outside the `try`, since a fault of the machine is not the question's.
        past, parent = self._past, self._parent(candidate)
        try:
            if profiled:
                return past.profile(profiled[1])
            return self._tabulate(parse_one_or_two(question, self.schema), parent)
        except FormulaError as error:
            return f"no answer: {error}"
        except Exception as error:
            # A resumed run would ask it again. The error's own text may quote the data.
            log.warning(f"The question {one_line(question)!r} failed with {type(error).__name__}.")
            return "no answer: it cannot be computed on this log"

    def refusal(self, candidate: Candidate, control: Candidate) -> Refusal | None:
        """Return why the gates refuse the candidate on a sample of the early history, if they do."""
        try:
            gates.admit(candidate, control, self._data, self._runner, self._past.window)
        except Refused as refused:
            return refused.refusal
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
        if len(expressions) == 1:
            [whole] = expressions
            bins, values = past.bins(whole, CELLS, parent.late), past.rows[whole][parent.late]
        else:
            whole = Expression("both", *(self._as_key(each) for each in expressions))
            first, second = (past.bins(each, CELLS_IN_A_PAIR, parent.late) for each in expressions)
            bins = first.crossed(second, " & ")
            values = bins.index

        lines = [line for _, line in parent.describe(bins)]
        if len(lines) < 2:
            return "no answer: it does not part the rows into cells that each have enough users"
        by_scan = past.scan_score(whole)
        scores = f"scan score {round(by_scan)}, against the parent {round(parent.evidence(values))}"
        return f"{scores}. {' | '.join(lines)}"

    def _as_key(self, expression: Expression) -> Expression:
        is_number = self._past.rows[expression].dtype.kind == "f"
        return Expression("band", expression, 4) if is_number else expression
