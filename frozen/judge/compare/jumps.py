"""A gain that is too large to take on trust, and the column that carries it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from frozen.data.audit import notices
from frozen.data.dataset import ablation
from frozen.data.dataset.dataset import Dataset
from frozen.guard.trust import Trust
from frozen.judge.compare import verdict
from frozen.judge.predictions import SavedPredictions
from frozen.params import BASELINE, INCUMBENT, POPULARITY
from frozen.records.manifest import Manifest
from frozen.refusal import Refusal, Verdict
from frozen.scoring.measure import Measured, measure
from frozen.scoring.prediction import Prediction

GROUPS = 12
"""A wide log's columns are shuffled in so many groups, and then those of the group that mattered most."""


@dataclass(frozen=True)
class Jump:
    size: float
    best_known: Measured
    """What it is a jump over."""
    oracle: float
    limit: float
    """The share of the gap to a perfect ranking that it went beyond."""
    trust: Trust
    carrier: str | None = None
    """The column, or the clock, without which most of it is gone."""
    interrupted: Refusal | None = None
    """A timeout or a memory kill, which ended the search for a carrier."""

    @property
    def closed(self) -> float:
        """The share of the gap to a perfect ranking that it closes."""
        return self.size / (self.oracle - self.best_known.primary)

    def refusal(self) -> Refusal | None:
        if self.carrier or not self.trust.must_explain_jump:
            return None
        if self.interrupted:
            return self.interrupted
        reason = (
            f"quarantined for audit: {self._in_words()}, and no declared column explains it. Read the code; "
            "if it is honest, raise judge.max_jump"
        )
        return Refusal(verdict=Verdict.LEAK, reason=reason, quarantined=True)

    def notices(self, manifest: Manifest) -> list[str]:
        if self.carrier is None:
            return [f"On validation, {self._in_words()}, and no one column carries it."]
        if self.carrier in manifest.trusted:
            return []
        evidence = f"carries most of a gain that closes {self.closed:.0%} of the gap to a perfect ranking"
        return [notices.notice(self.carrier, manifest.header(self.carrier), evidence)]

    def _in_words(self) -> str:
        return f"a jump of {self.size:.4f} closes {self.closed:.0%} of the gap to a perfect ranking"


def find(
    valid: Prediction, trust: Trust, saved: SavedPredictions, control: str, max_jump: float | None
) -> Jump | None:
    """Return the jump on validation over the control, the baselines and the incumbent, if there is one."""
    lists, names = saved.data.lists("valid"), [control, BASELINE, POPULARITY]
    if saved.data.manifest.has_incumbent:
        names.append(INCUMBENT)
    known = [measure(lists, saved.read_one(name, "valid")) for name in dict.fromkeys(names)]
    best_known = max(known, key=lambda measured: measured.primary)

    ours, oracle, limit = measure(lists, valid), lists.oracle().primary, max_jump or trust.max_jump
    if not verdict.is_jump(ours, best_known, oracle, limit):
        return None
    return Jump(ours.primary - best_known.primary, best_known, oracle, limit, trust)


def trace(jump: Jump, data: Dataset, score_without: Callable[[list[str]], Prediction]) -> Jump:
    """Return the jump with its carrier, if shuffling one column costs the model half of it or more."""
    lists, names = data.lists("valid"), data.schema.names()

    # Look-ahead and a table of memorised rows need the clock too, so for new code the audit must agree.
    is_clock_audited = ablation.CLOCK in (*data.manifest.suspects, *data.manifest.trusted)
    if is_clock_audited or not jump.trust.must_explain_jump:
        names.append(ablation.CLOCK)
    if not names:
        return jump

    while True:
        groups = [group.tolist() for group in np.array_split(names, min(len(names), GROUPS))]
        measured = [(measure(lists, score_without(group)), group) for group in groups]
        left, names = min(measured, key=lambda each: each[0].primary)
        if len(names) == 1:
            break

    loss = measure(lists, score_without([])).primary - left.primary
    is_still_a_jump = verdict.is_jump(left, jump.best_known, jump.oracle, jump.limit)
    if loss < jump.size / 2 or (is_still_a_jump and jump.trust.must_explain_jump):
        return jump
    return replace(jump, carrier=names[0])
