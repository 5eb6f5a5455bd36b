"""Fusing an ensemble's members into one score, by weighted scores or weighted ranks."""

import numpy as np

from frozen.contracts import Array
from frozen.records.portfolio import Blend, Fusion


def fuse_scores(blend: Blend, scores: dict[str, Array], group: Array) -> Array:
    """Return one score for each row, from each member's."""
    parts = []
    for name, member in blend.members.items():
        parts.append(member.weight * normalised(scores[name], group, blend.fusion, member.scale))
    return np.asarray(np.sum(parts, axis=0))


def normalised(scores: Array, group: Array, fusion: Fusion, scale: float) -> Array:
    """Return a member's scores on the scale that all members share."""
    if fusion == "score":
        return scores / scale
    import pandas as pd  # slow to import, and only rank fusion needs it

    lists = pd.Series(scores).groupby(group)
    # Percentiles, stretched to about the unit spread that score fusion has.
    percentile: Array = ((lists.rank() - 0.5) / lists.transform("size")).to_numpy()
    return percentile * 12**0.5
