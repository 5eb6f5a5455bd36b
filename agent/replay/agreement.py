"""Whether a recomputed step agrees with the recorded one."""

from collections.abc import Iterator
from typing import Any

from agent.record import provenance
from agent.record.events import Experiment, Finish, Start
from agent.record.stored import Judgement
from agent.research.lab import Lab
from frozen.errors import AssayError

LEAST_TOLERANCE = 0.002
JUDGED_FIGURES = {"valid", "against", "predictions"}
FINAL_FIGURES = {"baseline", "final", "others", "gains", "submission"}
NOISY_FIGURES = ("p_gain", ".fold", "_random", "shift")
"""Single folds and random-exposure rows are far noisier than the figures that are pooled from them."""


class Difference(AssayError):
    """The recomputed run is not the recorded one."""


class Agreement:
    """Identical on the machine that made the run, and within a tolerance on another.

    Training amplifies a change in the last bit much as it does a change of seed, so the tolerance is
    the log's own noise. Hashes are then not compared, nor is a verdict that rests on compared figures.
    """

    def __init__(self, start: Start) -> None:
        same = start.machine == provenance.machine() and start.rules["runner.device"] == "cpu"
        self.tolerance = 0 if same else max(LEAST_TOLERANCE, start.yardsticks.paired_se)
        self.identical = True

    def __str__(self) -> str:
        if self.identical:
            return "identical"
        return f"within {self.tolerance:.4f}, as allowed on another machine"

    def check_step(self, step: Experiment | Finish, lab: Lab, with_portfolio: bool) -> None:
        if not step.result.retry:
            self._check_judgement(step.name, step.result, lab.judgement())

        if isinstance(step, Finish):
            recorded = step.final.model_dump(include=FINAL_FIGURES)
            self.check(step.name, recorded, lab.final().model_dump(include=FINAL_FIGURES))
        elif with_portfolio and step.portfolio:
            portfolio = lab.portfolio()
            found = portfolio.cross_validated if portfolio else {}
            self.check(f"{step.name}'s portfolio", step.portfolio.cross_validated, found)

    def check(self, what: str, recorded: dict[str, Any], found: dict[str, Any]) -> None:
        now = dict(_leaves(found))
        for key, before in _leaves(recorded):
            after = now.get(key)
            if before != after:
                self.identical = False
                if not (self.tolerance and self._excused(key, before, after)):
                    raise Difference(f"{what}: {key} was {before} and is now {after}")

    def _check_judgement(self, name: str, recorded: Judgement, found: Judgement) -> None:
        verdict_may_move = self.tolerance and recorded.valid and found.valid
        if recorded.verdict != found.verdict and not verdict_may_move:
            raise Difference(f"{name}: the verdict was {recorded.verdict} and is now {found.verdict}")
        self.check(
            name, recorded.model_dump(include=JUDGED_FIGURES), found.model_dump(include=JUDGED_FIGURES)
        )

    def _excused(self, key: str, before: Any, after: Any) -> bool:
        if isinstance(before, str) or any(part in key for part in NOISY_FIGURES):
            return True
        both_figures = isinstance(before, float) and isinstance(after, float)
        return both_figures and abs(before - after) <= self.tolerance


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
