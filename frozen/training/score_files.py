"""Predictions on disk: a folder with one `SURFACE.scores` file for each surface."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from frozen.files import write_atomic
from frozen.scoring.prediction import Prediction, Predictions

SUFFIX = ".scores"


def save_predictions(folder: Path, predictions: Predictions) -> None:
    for surface, prediction in predictions.items():
        content = io.BytesIO()
        np.save(content, prediction.seeds)
        if prediction.combined is not None:
            np.save(content, prediction.combined)
        write_atomic(folder / f"{surface}{SUFFIX}", content.getvalue())


def saved_surfaces(folder: Path) -> list[str]:
    """Return the surfaces that the folder has predictions for."""
    return [path.stem for path in sorted(folder.glob(f"*{SUFFIX}"))]


def load_predictions(folder: Path, surfaces: Iterable[str] | None = None) -> Predictions:
    """Return the predictions for these surfaces, or for all that the folder has."""
    wanted = saved_surfaces(folder) if surfaces is None else surfaces
    return {surface: _load(folder / f"{surface}{SUFFIX}") for surface in wanted}


def _load(path: Path) -> Prediction:
    with path.open("rb") as file:
        seeds = np.load(file)
        has_more = file.tell() < path.stat().st_size
        return Prediction(seeds, np.load(file) if has_more else None)
