"""Newton steps on one field at a time. The priors regularise, so nothing is held out."""

from collections.abc import Callable

import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features

Loss = Callable[[pd.DataFrame], kit.Slopes]


def train(
    model: dict[str, float], loss: Loss, features: Features, history: pd.DataFrame, ctx: Context
) -> Columns:
    return kit.fit_terms(features.train, model, features.sizes, loss(history))
