"""From candidates' names to a portfolio, and from a portfolio to predictions."""

from collections.abc import Iterable

import numpy as np

from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.judge.contenders import Contenders
from frozen.judge.portfolio import Blend, Portfolio, select
from frozen.params import Params
from frozen.scoring.prediction import Prediction, Predictions


def assemble(contenders: Contenders, names: Iterable[str], params: Params) -> Portfolio | None:
    """The best blend of these candidates. None if there are none."""
    data = contenders.data
    windows = ["valid", *data.folds] if params.judge.select_on == "folds" else ["valid"]

    scores = {}
    for name in sorted(names):
        predictions = contenders.predict(name, windows)
        scores[name] = {window: prediction.scores for window, prediction in predictions.items()}
    if not scores:
        return None

    lists = {window: data.lists(window) for window in windows}
    return select(lists, scores, params.ensemble.fusion)


def fuse(data: Dataset, blend: Blend, members: dict[str, Predictions]) -> Predictions:
    """The blend's predictions for the surfaces that its members have."""
    fused = {}
    for surface in members[next(iter(blend.members))]:
        group = data.rows(surface, ["group"])["group"].to_numpy()
        parts = {name: members[name][surface] for name in blend.members}
        fused[surface] = _fuse_surface(blend, parts, group)
    return fused


def _fuse_surface(blend: Blend, parts: dict[str, Prediction], group: Array) -> Prediction:
    """Seed by seed as well, so that an interval includes the blend's own seed noise."""
    by_seed = []
    for seed in range(min(len(part.seeds) for part in parts.values())):
        scores = {name: part.seeds[seed] for name, part in parts.items()}
        by_seed.append(blend.fuse(scores, group))

    combined = blend.fuse({name: part.scores for name, part in parts.items()}, group)
    return Prediction(np.stack(by_seed), combined)
