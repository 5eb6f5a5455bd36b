import numpy as np
import pyarrow as pa
import pytest

from frozen.guard import lookahead
from frozen.refusal import Refused
from frozen.scoring.prediction import Prediction


def test_rounding_passes_and_one_score_that_moves_by_a_hundredth_of_the_spread_does_not():
    rows = pa.table({"group": np.repeat(np.arange(100), 6)})
    scores = np.random.default_rng(0).normal(size=(1, len(rows)))
    whole = Prediction(scores)

    rounded = scores[:, :300].astype(np.float32)
    lookahead.check(rows, whole, [Prediction(rounded)])

    moved = scores[:, :300].copy()
    moved[0, -1] += 0.01
    with pytest.raises(Refused, match="look-ahead: 1 scores changed"):
        lookahead.check(rows, whole, [Prediction(moved)])
