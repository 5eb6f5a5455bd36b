"""From candidates' names to a portfolio, and from a portfolio to predictions."""

from collections.abc import Iterable

import numpy as np

from frozen.data.frozen import Frozen
from frozen.outcome import Prediction
from frozen.params import Params
from frozen.scoring.measure import lists_of
from frozen.scoring.portfolio import Blend, Portfolio, select
from frozen.store import Store

Surfaces = dict[str, Prediction]


def assemble(store: Store, names: Iterable[str], params: Params) -> Portfolio | None:
    windows = ["valid", *(store.data.folds if params.judge.select_on == "folds" else [])]
    scores = {name: {w: p.scores for w, p in store.get(name, windows).items()} for name in sorted(names)}
    lists = {window: lists_of(store.data, window) for window in windows if scores}
    return select(lists, scores, params.ensemble.fusion) if scores else None


def fuse(data: Frozen, blend: Blend, members: dict[str, Surfaces]) -> Surfaces:
    """Seed by seed as well, so that an interval includes the blend's own seed noise."""
    fused = {}
    for surface in data.surfaces("valid") + data.surfaces("test"):
        group = data.rows(surface, ["group"])["group"].to_numpy()
        each = {name: members[name][surface] for name in blend.members}
        count = min(len(prediction.seeds) for prediction in each.values())
        seeds = [
            blend.fuse({name: p.seeds[seed] for name, p in each.items()}, group) for seed in range(count)
        ]
        fused[surface] = Prediction(
            np.stack(seeds), blend.fuse({name: p.scores for name, p in each.items()}, group)
        )
    return fused
