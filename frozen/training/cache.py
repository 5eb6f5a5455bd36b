"""What fits leave for later ones. The caches only read and write files, and may be deleted at any time."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from frozen import paths
from frozen.candidate import Candidate
from frozen.data.dataset.ablation import Without
from frozen.data.dataset.dataset import Dataset
from frozen.files import sha256_json, write_atomic, write_json
from frozen.guard import pins
from frozen.params import Runner
from frozen.runner.untrusted import Report
from frozen.scoring.prediction import Predictions
from frozen.training.score_files import load_predictions, save_predictions, saved_surfaces

FOLDER = Path(".assay/store")
SETTINGS_THAT_MOVE_SCORES = {"seeds", "first_seed", "threads", "device"}
PACKAGES_THAT_MOVE_SCORES = ("numpy", "pandas", "scipy", "lightgbm", "torch")

Shared = dict[str, Any]


class PredictionCache:
    """Predictions by candidate hash, for one dataset, one version of the code and one set of seeds."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = _folder(data, runner)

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


class Shares:
    """What `ctx.share` made, by the history and the build_features that it came from.

    Only shipped blocks may leave anything, so that no candidate can change another's scores.
    """

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = _folder(data, runner) / "shared"
        self._windows = data.manifest.windows

    def get(self, candidate: Candidate, window: str, without: Without = None) -> Shared:
        file = self._file(candidate, window, without)
        return json.loads(file.read_bytes()) if file.exists() else {}

    def put(self, candidate: Candidate, window: str, shared: Shared, without: Without = None) -> None:
        if shared and pins.is_shipped(candidate):
            write_json(self._file(candidate, window, without), shared)

    def _file(self, candidate: Candidate, window: str, without: Without) -> Path:
        key = sha256_json(
            [candidate.blocks["build_features"], str(self._windows[window].history_end), without]
        )
        return self._folder / f"{key[:16]}.json"


@dataclass(frozen=True)
class State:
    """Fitted models in a file, which only a worker may load."""

    path: Path
    report: Report

    def complete(self) -> None:
        write_json(self.path.with_suffix(".json"), self.report)


class States:
    """With `refit: false` the test window has validation's history, so validation's models serve it too."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = _folder(data, runner).resolve()
        windows = data.manifest.windows
        self._is_same = windows["valid"].history_end == windows["test"].history_end

    def place(self, candidate: Candidate, window: str) -> Path | None:
        """Where a fit for this window should leave its state, if that can be used again."""
        return self._folder / candidate.hash / "state.bin" if self._is_same and window == "valid" else None

    def find(self, candidate: Candidate, window: str) -> State | None:
        path = self.place(candidate, "valid")
        if not (path and window == "test" and path.with_suffix(".json").exists()):
            return None
        return State(path, Report.model_validate_json(path.with_suffix(".json").read_bytes()))


@cache
def _packages() -> list[str]:
    return [metadata.version(name) for name in PACKAGES_THAT_MOVE_SCORES]


def _folder(data: Dataset, runner: Runner) -> Path:
    settings, packages = runner.model_dump(include=SETTINGS_THAT_MOVE_SCORES), _packages()
    return paths.home() / FOLDER / sha256_json([data.manifest.digest, pins.digest(), settings, packages])[:16]
