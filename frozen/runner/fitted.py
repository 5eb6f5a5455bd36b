"""A candidate's fitted models, and the loop that scores with them, in the sandbox and in an export alike.

An export runs this in its caller's process, so it imports little and seeds no global generator.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Context
from frozen.runner.unlisted import Correction

EARLIER_ROWS = 200
"""Blocks that get one list at a time get up to so many of its user's earlier rows with it."""


class FittedModel(NamedTuple):
    """What one seed's fit leaves for scoring."""

    transform: Callable[[pd.DataFrame], Columns]
    fitted: Any
    """What `train` returned."""
    correction: Correction | None = None


def score_seeds(
    models: list[FittedModel],
    rows: pd.DataFrame,
    seeds: list[int],
    infer: Callable[[Any, Columns, Context], Array],
    begin: Callable[[int], Context],
    has_drawn: Callable[[Context], bool],
) -> tuple[Array, Columns]:
    """Return a row of scores for each seed, and the last features that were computed.

    `begin` gives a seed's context, and `has_drawn` tells whether anything was random since.
    """
    scores = np.empty((len(seeds), len(rows)))
    transform, x, was_random = None, {}, False
    for at, seed in enumerate(seeds):
        # A fit that draws nothing leaves one model for all the seeds.
        if at >= len(models) and not was_random:
            scores[at] = scores[0]
            continue

        model, ctx = models[at % len(models)], begin(seed)
        if model.transform is not transform or was_random:
            transform = model.transform
            x = transform(rows.copy(deep=False))
        scores[at] = infer(model.fitted, x, ctx)
        was_random = has_drawn(ctx)

        if model.correction:
            scores[at] = model.correction(scores[at], rows, ctx.schema)
    return scores, x
