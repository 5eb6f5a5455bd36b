"""The cache of candidates' predictions. It only reads and writes files, and may be deleted at any time."""

from pathlib import Path

from frozen import paths
from frozen.data.dataset import Dataset
from frozen.files import sha256_json, write_atomic
from frozen.guard import pins
from frozen.params import Runner
from frozen.scoring.prediction import Predictions
from frozen.training.score_files import load_predictions, save_predictions, saved_surfaces

FOLDER = Path(".assay/store")
SETTINGS_THAT_MOVE_SCORES = {"seeds", "first_seed", "threads", "device"}


class PredictionCache:
    """Predictions by candidate hash, for one dataset, one version of the code and one set of seeds."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        settings = runner.model_dump(include=SETTINGS_THAT_MOVE_SCORES)
        key = sha256_json([data.manifest.digest, pins.digest(), settings])[:16]
        self._folder = paths.home() / FOLDER / key

    def missing(self, name: str, surfaces: list[str]) -> list[str]:
        """Those of the surfaces that the cache has no predictions for."""
        saved = saved_surfaces(self._folder / name)
        return [surface for surface in surfaces if surface not in saved]

    def get(self, name: str, surfaces: list[str]) -> Predictions:
        return load_predictions(self._folder / name, surfaces)

    def put(self, name: str, predictions: Predictions) -> None:
        """Predictions that the judge accepted, which lifts any quarantine."""
        self._quarantine_mark(name).unlink(missing_ok=True)
        save_predictions(self._folder / name, predictions)

    def quarantine(self, name: str) -> None:
        write_atomic(self._quarantine_mark(name), b"")

    def is_quarantined(self, name: str) -> bool:
        return self._quarantine_mark(name).exists()

    def _quarantine_mark(self, name: str) -> Path:
        return self._folder / name / "quarantined"
