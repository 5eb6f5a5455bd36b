"""The portfolio and the trees fitted again without feedback, which shows what it is worth."""

from collections.abc import Collection
from dataclasses import dataclass

from frozen.baselines.trees import plain_trees
from frozen.data.dataset.ablation import FEEDBACK
from frozen.judge.portfolio.ensemble import fuse
from frozen.records.portfolio import Portfolio
from frozen.refusal import Refused
from frozen.scoring.prediction import Predictions
from frozen.training import candidate_store
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

FILE = "without_feedback.npy"
"""In the run folder, the portfolio's test scores without feedback, by `row_id`."""


@dataclass(frozen=True)
class Stale:
    """Predictions for the test window."""

    fused: Predictions
    trees: Predictions


def fit_without_feedback(
    suspects: list[str],
    portfolio: Portfolio,
    members: dict[str, Predictions],
    fresh: Collection[str],
    queue: Queue,
) -> Stale | Refused:
    """Fit the `fresh` members again, also without any suspects, as the leading figures are."""
    without = (*suspects, FEEDBACK)
    trees = queue.submit(plain_trees, queue.data, "test", without)
    on_test = {name: {"test": members[name]["test"]} for name in portfolio.members}
    requests = [
        FitRequest(candidate_store.find(name), "test", without=without, with_random_rows=False)
        for name in portfolio.members
        if name in fresh
    ]
    for request, fit in zip(requests, queue.try_fit(requests), strict=True):
        if isinstance(fit, Refused):
            return fit
        on_test[request.candidate.hash] = fit.predictions
    return Stale(fuse(queue.data, portfolio, on_test), trees.result())
