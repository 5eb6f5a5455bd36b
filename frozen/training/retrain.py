"""Training an earlier candidate again, for predictions that the cache lacks."""

from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.scoring.prediction import Predictions
from frozen.training import gates
from frozen.training.executor import Order, run_all


def retrain(candidate: Candidate, surfaces: list[str], data: Dataset, runner: Runner) -> Predictions:
    """Its predictions on at least these surfaces. It passes the gates again first."""
    windows = sorted({surface.removesuffix("-random") for surface in surfaces})
    try:
        gates.inspect(candidate, data, runner)
        fits = run_all([Order(candidate, window) for window in windows], data, runner)
    except Refused as refused:
        raise AssayError(f"{candidate.hash} cannot be recomputed: {refused.refusal.reason}") from None
    return {surface: prediction for fit in fits for surface, prediction in fit.predictions.items()}
