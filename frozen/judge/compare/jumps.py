"""A gain that is too large to take on trust, and the column that carries it."""

from dataclasses import dataclass

import numpy as np

from frozen import scratch
from frozen.candidate import Candidate
from frozen.data.audit import notices
from frozen.data.dataset import ablation
from frozen.guard import pins
from frozen.guard.jobs import scorer
from frozen.judge.compare import verdict
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, INCUMBENT, POPULARITY
from frozen.records.manifest import Manifest
from frozen.refusal import Refusal, Refused, Verdict
from frozen.scoring.measure import Measured, measure
from frozen.scoring.prediction import Prediction
from frozen.training.executor import Order, run_all

GROUPS = 12
"""A wide log's columns are shuffled in so many groups, and then those of the group that mattered most."""


@dataclass(frozen=True)
class Jump:
    size: float
    closed: float
    """The share of the gap to a perfect ranking."""
    carrier: str | None
    """The column, or the clock, without which most of it is gone."""
    is_shipped: bool
    interrupted: Refusal | None = None
    """A timeout or a memory kill, which ended the search for a carrier."""

    def refusal(self) -> Refusal | None:
        if self.carrier or self.is_shipped:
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
    candidate: Candidate, valid: Prediction, contenders: Contenders, control: str, max_jump: float | None
) -> Jump | None:
    """The candidate's jump on validation over the control, the baselines and the incumbent, if it has one."""
    data, is_shipped = contenders.data, pins.is_shipped(candidate)
    lists = data.lists("valid")
    names = [control, BASELINE, POPULARITY] + [INCUMBENT] * data.manifest.has_incumbent
    known = [measure(lists, contenders.predict_one(name, "valid")) for name in dict.fromkeys(names)]
    best_known = max(known, key=lambda measured: measured.primary)

    ours, oracle = measure(lists, valid), lists.oracle().primary
    share = max_jump or verdict.MAX_JUMP["shipped" if is_shipped else "new"]
    if not verdict.is_jump(ours, best_known, oracle, share):
        return None

    size, carrier, interrupted = ours.primary - best_known.primary, None, None
    try:
        name, loss, left = _most_needed(candidate, contenders, is_shipped)
        if loss >= size / 2 and (is_shipped or not verdict.is_jump(left, best_known, oracle, share)):
            carrier = name
    except Refused as refused:  # a model that fails on shuffled rows has explained nothing
        interrupted = refused.refusal if refused.refusal.retry else None
    return Jump(size, size / (oracle - best_known.primary), carrier, is_shipped, interrupted)


def _most_needed(
    candidate: Candidate, contenders: Contenders, is_shipped: bool
) -> tuple[str | None, float, Measured]:
    """The column whose shuffling costs the fitted model most, that cost, and the measurement that is left."""
    data, runner = contenders.data, contenders.runner.changed(scheduler=None)
    rows, lists = data.rows("valid"), data.lists("valid")

    # Look-ahead and a table of memorised rows need the clock too, so for new code the audit must agree.
    clock_may_explain = is_shipped or ablation.CLOCK in (*data.manifest.suspects, *data.manifest.trusted)
    names = data.schema.names() + [ablation.CLOCK] * clock_may_explain

    with scratch.folder("jump") as folder:
        state = folder / "state.bin"
        [fit] = run_all([Order(candidate, "valid", state)], data, runner)
        score = scorer(state, candidate, data.schema, runner, data.manifest.rows)
        whole = left = measure(lists, fit.predictions["valid"])

        def without(group: list[str]) -> Measured:
            table, places = rows, np.arange(len(rows))
            for name in group:
                table, moved = ablation.table(table, name)
                places = places[moved]  # only the clock moves rows, and it comes last
            return measure(lists, Prediction(score([table])[0][None, places]))

        while names:
            groups = [group.tolist() for group in np.array_split(names, min(len(names), GROUPS))]
            left, names = min(((without(group), group) for group in groups), key=lambda each: each[0].primary)
            if len(names) == 1:
                break
    return next(iter(names), None), whole.primary - left.primary, left
