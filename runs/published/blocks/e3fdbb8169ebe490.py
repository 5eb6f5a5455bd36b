"""The log loss with a level for each list, so that only differences within a list move the model."""

from collections.abc import Callable

import pandas as pd

from frozen import kit
from frozen.contracts import Array, Context


def build_loss(ctx: Context) -> Callable[[pd.DataFrame, Array], kit.Slopes]:
    return on_top_of


def on_top_of(history: pd.DataFrame, start: Array) -> kit.Slopes:
    residuals = kit.Residuals.of(history, start)

    def slopes(scores: Array) -> tuple[Array, Array]:
        residuals.move(start + scores - residuals.score)
        residuals.refresh()
        return -residuals.error, residuals.weight

    return slopes
