"""The portfolio and its rivals, fitted again without the suspect columns or clock."""

import copy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from frozen.baselines import baselines
from frozen.baselines.trees import plain_trees
from frozen.finalize import measure
from frozen.judge.portfolio.ensemble import fuse
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, POPULARITY
from frozen.records.portfolio import Portfolio
from frozen.refusal import Refused
from frozen.scoring.prediction import Predictions
from frozen.training import candidate_store
from frozen.training.executor import Order
from frozen.training.score_files import save_predictions

WINDOWS = ("valid", "test")


def baselines_without(suspects: list[str], contenders: Contenders, scratch: Path) -> Contenders:
    """Return contenders whose FM reads no suspect. If it must be fitted again, it is kept in `scratch`."""
    manifest = contenders.data.manifest
    fields = [name for name in manifest.baseline_fields if name not in suspects]
    if fields == manifest.baseline_fields:
        return contenders

    narrower = copy.copy(contenders.data)
    narrower.manifest = manifest.model_copy(update={"baseline_fields": fields or ["user", "item"]})
    save_predictions(scratch / BASELINE, baselines.official_fm(narrower, "valid"))
    for window in WINDOWS:
        save_predictions(scratch / POPULARITY, baselines.popularity(narrower, window))
    return Contenders(contenders.data, contenders.runner, scratch)


def models_without(
    suspects: list[str], contenders: Contenders, portfolio: Portfolio
) -> dict[str, Predictions]:
    """Return the predictions of the same members with the same weights, and of their rivals.

    All the suspects go at once, since one leak can stand in for another. Raises `Refused` if a member fails.
    """
    data, without = contenders.data, tuple(suspects)
    orders = [
        Order(candidate_store.find(member), window, without=without)
        for member in portfolio.members
        for window in WINDOWS
    ]
    with ThreadPoolExecutor(1) as meanwhile:
        valid, test = (meanwhile.submit(plain_trees, data, window, without=without) for window in WINDOWS)
        fits = contenders.fit(orders)

    members: dict[str, Predictions] = {member: {} for member in portfolio.members}
    for order, fit in zip(orders, fits, strict=True):
        if isinstance(fit, Refused):
            raise fit
        members[order.candidate.hash] |= fit.predictions

    return {
        "final": fuse(data, portfolio, members),
        **measure.rivals(contenders, data.surfaces("valid") + data.surfaces("test")),
        "trees": valid.result() | test.result(),
    }
