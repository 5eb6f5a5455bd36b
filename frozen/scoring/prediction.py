"""A model's scores for one window's rows."""

import hashlib
from dataclasses import dataclass

from frozen.contracts import Array


@dataclass(frozen=True)
class Prediction:
    seeds: Array
    """One row of scores for each seed."""
    combined: Array | None = None
    """None for a baseline, which is judged by the mean of its seeds' metrics."""

    @property
    def scores(self) -> Array:
        return self.seeds.mean(axis=0) if self.combined is None else self.combined

    def take(self, rows: Array | slice) -> "Prediction":
        return Prediction(self.seeds[:, rows], None if self.combined is None else self.combined[rows])

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.scores.tobytes()).hexdigest()[:16]


Predictions = dict[str, Prediction]
"""By eval set: a window, or its twin in the random-exposure log."""
