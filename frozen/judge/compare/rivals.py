"""One model beside every rival that a user would otherwise have."""

from dataclasses import dataclass, field

from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.judge.compare import lift
from frozen.judge.compare.lift import Counted
from frozen.judge.predictions import SavedPredictions
from frozen.params import BASELINE, INCUMBENT, POPULARITY
from frozen.records.comparison import Comparison
from frozen.scoring.bootstrap import compare
from frozen.scoring.measure import Measured, measure
from frozen.scoring.prediction import Prediction, Predictions


@dataclass(frozen=True)
class Contest:
    saved: SavedPredictions
    eval_sets: list[str]
    """Those whose labels may be read."""
    models: dict[str, Predictions]
    """By their names in final.json. Ours is "final"."""
    declared: dict[str, Predictions] = field(default_factory=dict)
    """Candidates that are scored on their own too, by hash."""

    def measure(self, eval_set: str, counted: Counted) -> dict[str, Measured]:
        rows = counted.get(eval_set, slice(None))
        lists = self.saved.data.lists(eval_set, rows)
        every = self.models | self.declared
        return {name: measure(lists, each[eval_set].take(rows)) for name, each in every.items()}


def rivals(saved: SavedPredictions, eval_sets: list[str]) -> dict[str, Predictions]:
    """Return the predictions of the baselines and the incumbent, by their names in final.json."""
    fm = saved.read(BASELINE, eval_sets)
    found = {
        BASELINE: {eval_set: Prediction(each.seeds[:1]) for eval_set, each in fm.items()},
        "fm_mean": fm,
        "fm_averaged": {eval_set: Prediction(each.seeds, each.scores) for eval_set, each in fm.items()},
        POPULARITY: saved.read(POPULARITY, eval_sets),
    }
    if lift.has_incumbent(saved.data, eval_sets):
        found[INCUMBENT] = saved.read(INCUMBENT, eval_sets)
    return found


def gains(eval_set: str, measured: dict[str, Measured]) -> dict[str, Comparison]:
    """Return our gain over each other model but the FM's single seed, for which `fm_mean` stands."""
    others = {name: {eval_set: each} for name, each in measured.items() if name not in (BASELINE, "final")}
    return compare({eval_set: measured["final"]}, others)


def gain_over(
    data: Dataset, eval_set: str, ours: Array, theirs: Array, rows: Array | slice = slice(None)
) -> Comparison:
    """Return the gain of one set of scores over another, on these rows of the eval set."""
    lists = data.lists(eval_set, rows)
    measured = (measure(lists, Prediction(scores[None, rows])) for scores in (ours, theirs))
    return gains(eval_set, dict(zip(("final", "other"), measured, strict=True)))["other"]
