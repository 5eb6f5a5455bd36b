"""Predictions on disk: a folder with one `NAME.scores` file for each eval set."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from frozen.files import write_atomic
from frozen.scoring.prediction import Prediction, Predictions

SUFFIX = ".scores"


def save_predictions(folder: Path, predictions: Predictions) -> None:
    for eval_set, prediction in predictions.items():
        content = io.BytesIO()
        np.save(content, prediction.seeds)
        if prediction.combined is not None:
            np.save(content, prediction.combined)
        write_atomic(folder / f"{eval_set}{SUFFIX}", content.getvalue())


def saved_eval_sets(folder: Path) -> list[str]:
    """Return the eval sets that the folder has predictions for."""
    return [path.stem for path in sorted(folder.glob(f"*{SUFFIX}"))]


def load_predictions(folder: Path, eval_sets: Iterable[str] | None = None) -> Predictions:
    """Return the predictions for these eval sets, or for all that the folder has."""
    wanted = saved_eval_sets(folder) if eval_sets is None else eval_sets
    return {eval_set: _load(folder / f"{eval_set}{SUFFIX}") for eval_set in wanted}


def _load(path: Path) -> Prediction:
    with path.open("rb") as file:
        seeds = np.load(file)
        has_more = file.tell() < path.stat().st_size
        return Prediction(seeds, np.load(file) if has_more else None)
