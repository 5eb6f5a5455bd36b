"""Whether a recomputed step agrees with the recorded one."""

from collections.abc import Iterator
from typing import Any

from agent import provenance
from agent.events import Experiment, Finish, Start
from agent.lab import Lab
from frozen.errors import AssayError

LEAST_TOLERANCE = 0.002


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
        return (
            "identical" if self.identical else f"within {self.tolerance:.4f}, as allowed on another machine"
        )

    def check_step(self, step: Experiment | Finish, lab: Lab, with_portfolio: bool) -> None:
        recorded, found = step.result, lab.judgement()
        if not recorded.retry:
            if recorded.verdict != found.verdict and not (self.tolerance and recorded.valid and found.valid):
                raise Difference(
                    f"{step.name}: the verdict was {recorded.verdict} and is now {found.verdict}"
                )
            figures = {"valid", "against", "predictions"}
            self.check(step.name, recorded.model_dump(include=figures), found.model_dump(include=figures))
        if isinstance(step, Finish):
            figures = {"baseline", "final", "others", "gains", "submission"}
            self.check(
                step.name, step.final.model_dump(include=figures), lab.final().model_dump(include=figures)
            )
        elif with_portfolio and step.portfolio:
            now = portfolio.cross_validated if (portfolio := lab.portfolio()) else {}
            self.check(f"{step.name}'s portfolio", step.portfolio.cross_validated, now)

    def check(self, what: str, recorded: dict[str, Any], found: dict[str, Any]) -> None:
        now = dict(_leaves(found))
        for key, before in _leaves(recorded):
            if before != (after := now.get(key)):
                self.identical = False
                if not (self.tolerance and self._excused(key, before, after)):
                    raise Difference(f"{what}: {key} was {before} and is now {after}")

    def _excused(self, key: str, before: Any, after: Any) -> bool:
        # Single folds and random-exposure rows are far noisier than the figures that are pooled from them.
        if isinstance(before, str) or any(part in key for part in ("p_gain", ".fold", "_random", "shift")):
            return True
        return (
            isinstance(before, float) and isinstance(after, float) and abs(before - after) <= self.tolerance
        )


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        yield from _leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
