"""From candidates' names to a portfolio, and from a portfolio to predictions."""

from collections.abc import Iterable

import numpy as np

from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.judge.compare import lift
from frozen.judge.portfolio.weights import select
from frozen.judge.predictions import SavedPredictions
from frozen.params import Params
from frozen.records import decision
from frozen.records.portfolio import Blend, Portfolio
from frozen.scoring.fusion import fuse_scores
from frozen.scoring.prediction import Prediction, Predictions


def selection_windows(data: Dataset, params: Params) -> list[str]:
    return ["valid", *data.folds] if params.judge.select_on == "folds" else ["valid"]


def assemble(saved: SavedPredictions, names: Iterable[str], params: Params) -> Portfolio | None:
    """Return the best blend of these candidates, preferring one that spares the guardrails."""
    data = saved.data
    windows = selection_windows(data, params)

    scores = {}
    for name in sorted(names):
        predictions = saved.read(name, windows)
        scores[name] = {window: prediction.scores for window, prediction in predictions.items()}
    if not scores:
        return None

    lists = {window: data.lists(window) for window in windows}

    def blend(offered: Iterable[str]) -> Portfolio:
        return select(lists, {name: scores[name] for name in offered}, params.ensemble.fusion)

    def by_window(portfolio: Portfolio) -> Predictions:
        members = {name: saved.read(name, windows) for name in portfolio.members}
        return fuse(data, portfolio, members)

    def harms(predictions: Predictions) -> list[str]:
        return decision.harmed(lift.guardrails(saved, predictions), data.manifest.ranking)

    best = blend(scores)
    if not (data.manifest.ranking and data.manifest.ranking.guardrails):
        return best
    best.harms = harms(by_window(best))
    if not best.harms:
        return best

    # A blend of harmless models may still harm. Then its heaviest member goes, until one stands alone.
    harmless = [name for name in scores if not harms(saved.read(name, windows))]
    while harmless:
        other = blend(harmless)
        if len(other.members) == 1 or not harms(by_window(other)):
            metric = "corrected" if "corrected" in best.cross_validated else "primary"
            other.spares = best.harms
            other.forgoes = round(best.cross_validated[metric] - other.cross_validated[metric], 6)
            return other
        harmless.remove(next(iter(other.members)))
    return best


def fuse(data: Dataset, blend: Blend, members: dict[str, Predictions]) -> Predictions:
    """Return the blend's predictions for the eval sets that its members have."""
    fused = {}
    for eval_set in members[next(iter(blend.members))]:
        group = data.rows(eval_set, ["group"])["group"].to_numpy()
        parts = {name: members[name][eval_set] for name in blend.members}
        fused[eval_set] = _fuse_eval_set(blend, parts, group)
    return fused


def _fuse_eval_set(blend: Blend, parts: dict[str, Prediction], group: Array) -> Prediction:
    """Fuse seed by seed as well, so that an interval includes the blend's own seed noise."""
    by_seed = []
    for seed in range(min(len(part.seeds) for part in parts.values())):
        scores = {name: part.seeds[seed] for name, part in parts.items()}
        by_seed.append(fuse_scores(blend, scores, group))

    combined = fuse_scores(blend, {name: part.scores for name, part in parts.items()}, group)
    return Prediction(np.stack(by_seed), combined)
