"""Inverse-propensity targets and weights, for a log with position bias or with positives of unequal value.

On any other log these functions change nothing.
"""

import numpy as np
import pandas as pd

from frozen.contracts import SEEN, WORTH, Array
from frozen.scoring import weighted


def targets(history: pd.DataFrame) -> tuple[Array, Array]:
    """Return each row's target from 0 to 1 and its weight, under which a log loss is free of position bias.

    Every row counts as a negative as far as it was seen, and a positive also counts by its worth. The
    best odds are then what the row earns once it is seen.
    """
    label = history["label"].to_numpy()
    if SEEN not in history:
        return label, np.ones(len(label))
    earned = label * history[WORTH].to_numpy()
    weight = earned + history[SEEN].to_numpy()
    return earned / weight, weight


def pair_weights(history: pd.DataFrame, positive: Array, negative: Array) -> Array:
    """Return weights that free a pairwise loss of position bias, given the row numbers from `pairs`."""
    if SEEN not in history:
        return np.ones(len(positive))
    return weighted.pair_weights(history[WORTH].to_numpy()[positive], history[SEEN].to_numpy()[negative])
