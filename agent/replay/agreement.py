"""Whether a recomputed step agrees with the recorded one."""

from collections.abc import Iterator, Sequence
from typing import Any

from agent.record import provenance
from agent.record.events import Experiment, Finish, Start
from agent.research.lab import Lab
from frozen.errors import AssayError
from frozen.params import BASELINE
from frozen.records.comparison import Lift
from frozen.records.final import Figures, Final
from frozen.records.judgement import Judgement
from frozen.records.yardsticks import Yardsticks

LEAST_TOLERANCE = 0.002
ROUNDING = 2e-6
JUDGED_FIGURES = {"valid", "against", "predictions"}
ABLATIONS = ("without", "without_suspects", "without_feedback", "feedback_gain")
FINAL_FIGURES = {*Figures.model_fields, *ABLATIONS, "submission"} - {"random_gains"}
NOISY_FIGURES = (
    "p_gain",
    "units",
    "lift.",
    "guardrails.",
    ".fold",
    "_random",
    "random_",
    "shift",
    "MRR",
    "recall@",
)
"""These are far noisier than the pooled figures, or on another scale."""


class Difference(AssayError):
    """The recomputed run is not the recorded one."""


class Agreement:
    """Figures must be identical wherever the scores are, and within a tolerance where they are not.

    Training amplifies a change in the last bit much as it does a change of seed, so the tolerance is
    the log's own noise, as recomputed. What the ledger says of its machine can only make this stricter.
    """

    def __init__(self, start: Start, recomputed: Yardsticks) -> None:
        same = start.machine == provenance.machine() and start.rules["runner.device"] == "cpu"
        self.tolerance = 0 if same else max(LEAST_TOLERANCE, recomputed.paired_se)
        self.identical = True
        self.largest = 0.0

        figures = {"valid", "paired_se", "detectable_gain"}
        self.check(
            "the baseline",
            start.yardsticks.model_dump(include=figures),
            recomputed.model_dump(include=figures),
        )
        # The baseline and the candidates, by name, whose scores came out as recorded.
        self._same_scores = {BASELINE} if self.identical else set()

    def __str__(self) -> str:
        if self.identical:
            return "identical"
        return f"within {self.largest:.4f}, where another machine is allowed {self.tolerance:.4f}"

    def check_step(self, step: Experiment | Finish, lab: Lab, with_portfolio: bool) -> None:
        if not step.result.retry:
            self._check_judgement(step, lab.judgement())

        if isinstance(step, Finish):
            self._check_final(step.name, step.final, lab.final())
        elif with_portfolio and step.portfolio:
            portfolio = lab.portfolio()
            now = portfolio.cross_validated if portfolio else {}
            self.check(f"{step.name}'s portfolio", step.portfolio.cross_validated, now)

    def check(
        self, what: str, recorded: dict[str, Any], found: dict[str, Any], exact: Sequence[str] = ()
    ) -> None:
        """Keys that begin with any of `exact` may differ only by rounding."""
        now = dict(_leaves(found))
        for key, before in _leaves(recorded):
            after = now.get(key)
            if before != after:
                self.identical = False
                if not (self.tolerance and self._excused(key, before, after, key.startswith(tuple(exact)))):
                    raise Difference(f"{what}: {key} was {before} and is now {after}")

    def _check_final(self, name: str, recorded: Final, found: Final) -> None:
        exact = []
        if found.submission == recorded.submission:
            exact = ["final.test.", "lift.", "gains.incumbent.gain"]
            if BASELINE in self._same_scores:
                exact += ["gains.fm_mean.gain", "guardrails."]
            doubts = {*found.notices, *found.without} - {*recorded.notices, *recorded.without}
            if doubts:
                raise Difference(f"{name}: the record lacks a doubt that the result has: {min(doubts)}")

        _check_changes(name, recorded.lift, found.lift)
        _check_changes(name, recorded.guardrails, found.guardrails)
        # The earlier model's scores are an input, which not every run folder has.
        lacks_previous = recorded.previous and not found.previous
        skipped = {"gains": {"previous"}} if lacks_previous else None
        before, now = (each.model_dump(include=FINAL_FIGURES, exclude=skipped) for each in (recorded, found))
        self.check(name, before, now, exact)
        if recorded.decision and found.decision and not lacks_previous:
            self.check(name, {"advice": recorded.decision.advice}, {"advice": found.decision.advice})

    def _check_judgement(self, step: Experiment | Finish, found: Judgement) -> None:
        recorded, control = step.result, step.settings.judge.control
        exact = []
        if recorded.predictions == found.predictions:
            self._same_scores.add(recorded.candidate)
            rivals = {"control": control, BASELINE: BASELINE}
            exact = [
                "valid.",
                *(f"against.{role}.gain" for role in rivals if rivals[role] in self._same_scores),
            ]

        is_settled = {recorded.candidate, control} <= self._same_scores
        verdict_may_move = self.tolerance and recorded.was_scored and found.was_scored and not is_settled
        if recorded.verdict != found.verdict and not verdict_may_move:
            raise Difference(f"{step.name}: the verdict was {recorded.verdict} and is now {found.verdict}")
        _check_changes(step.name, recorded.guardrails, found.guardrails)
        before, now = (each.model_dump(include=JUDGED_FIGURES) for each in (recorded, found))
        self.check(step.name, before, now, exact)

    def _excused(self, key: str, before: Any, after: Any, is_exact: bool) -> bool:
        if isinstance(before, str) or (not is_exact and any(part in key for part in NOISY_FIGURES)):
            return True
        if not (isinstance(before, float) and isinstance(after, float)):
            return False
        self.largest = max(self.largest, abs(before - after))
        return abs(before - after) <= (ROUNDING if is_exact else self.tolerance)


def _check_changes(name: str, recorded: dict[str, Lift], found: dict[str, Lift]) -> None:
    """Check each lift against its recomputed interval, since it has a scale of its own."""
    for key, now in found.items():
        before = recorded[key].estimate if key in recorded else None
        if before is None or not min(now.low, now.estimate) <= before <= max(now.high, now.estimate):
            raise Difference(f"{name}: the change in {key} was {before} and is now {now.estimate}")


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
