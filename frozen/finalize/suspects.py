"""The columns that may hold an outcome, and the portfolio and its rivals fitted again without them."""

from dataclasses import dataclass
from typing import Any

from frozen.baselines import trees
from frozen.baselines.official import official_fm
from frozen.contracts import Finding
from frozen.data.dataset import ablation
from frozen.experiment import Experimenter
from frozen.judge.portfolio.ensemble import fuse
from frozen.params import BASELINE
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.refusal import Refused
from frozen.scoring.prediction import Predictions
from frozen.training import candidate_store
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

OWN_PAUSE = ["since_last", ["column", "user"]]


@dataclass(frozen=True)
class Ablation:
    """Predictions for validation and test that read no suspect."""

    fused: Predictions
    members: dict[str, Predictions]
    trees: Predictions
    baselines: dict[str, Predictions]
    """Those that had to be fitted again."""


def find_suspects(
    experimenter: Experimenter, members: list[str], findings: list[Finding], max_jump: float | None
) -> tuple[list[str], list[str]]:
    """Return the suspect columns, and the notices on them that the data's audit has not given."""
    manifest = experimenter.data.manifest
    suspects, notices = list(manifest.suspects), []

    carriers: set[str | None] = {*suspects, *manifest.trusted}
    for name in members:
        valid = experimenter.saved.read_one(name, "valid")
        jump = experimenter.traced_jump(candidate_store.find(name), valid, BASELINE, max_jump)
        if jump and jump.carrier not in carriers:
            carriers.add(jump.carrier)
            notices += jump.notices(manifest)
            if jump.carrier:
                suspects.append(jump.carrier)

    on_pause = _pause_notice(findings, manifest)
    if on_pause:
        suspects.append(ablation.CLOCK)
        notices.append(on_pause)
    return list(dict.fromkeys(suspects)), notices


def fit_without(
    suspects: list[str], portfolio: Portfolio, declared: list[str], queue: Queue
) -> Ablation | Refused:
    """Fit the same members and their rivals with all suspects gone, since one can stand in for another."""
    data, without = queue.data, tuple(suspects)
    plain_trees = queue.submit(trees.on_valid_and_test, data, without)
    members: dict[str, Predictions] = {member: {} for member in (*portfolio.members, *declared)}
    requests = [
        FitRequest(candidate_store.find(member), window, without=without, after_the_look=True)
        for member in members
        for window in ("valid", "test")
    ]
    for request, fit in zip(requests, queue.try_fit(requests), strict=True):
        if isinstance(fit, Refused):
            return fit
        members[request.candidate.hash] |= fit.predictions

    baselines = {}
    fields = [name for name in data.manifest.baseline_fields if name not in suspects]
    if fields != data.manifest.baseline_fields:
        baselines[BASELINE] = official_fm(queue, ["valid"], fields or ["user", "item"])
    return Ablation(fuse(data, portfolio, members), members, plain_trees.result(), baselines)


def _pause_notice(findings: list[Finding], manifest: Manifest) -> str | None:
    """Return a notice if a finding uses the pause before a row, which may be the response time."""
    if manifest.time_is == "acted" or ablation.CLOCK in manifest.trusted:
        return None
    for finding in findings:
        if _uses_own_pause(finding.expression):
            return (
                f"The model uses the pause before a row in {manifest.time_column!r} ({finding.text}). "
                "If rows are stamped when the user acts, that pause is not known when you rank: set "
                "`time_is: acted` in the spec."
            )
    return None


def _uses_own_pause(expression: Any) -> bool:
    return isinstance(expression, list) and (expression == OWN_PAUSE or any(map(_uses_own_pause, expression)))
