"""Everything that the judge can compare, by name: the baselines, the incumbent and candidates."""

import copy
from pathlib import Path
from typing import Self

from frozen import paths
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.judge.quarantine import Quarantine
from frozen.params import BASELINE, INCUMBENT, POPULARITY, Runner
from frozen.scoring.prediction import Prediction, Predictions
from frozen.training import candidate_store
from frozen.training.cache import cache_folder
from frozen.training.score_files import load_predictions, save_predictions, saved_surfaces


class SavedPredictions:
    def __init__(self, data: Dataset, runner: Runner, baselines: Path = paths.BASELINE) -> None:
        self.data = data
        self.quarantine = Quarantine(paths.home(), data.manifest.digest)
        self._candidates = cache_folder(data, runner)
        self._baselines = baselines
        self._replaced: dict[str, Predictions] = {}

    def add(self, candidate: Candidate, predictions: Predictions) -> None:
        """Let later experiments name this candidate as their control or as a member."""
        candidate_store.add(candidate)
        save_predictions(self._candidates / candidate.hash, predictions)
        self.quarantine.release(candidate.hash)

    def with_baselines(self, baselines: dict[str, Predictions]) -> Self:
        """Return a copy that has these baselines in place of the baseline stage's."""
        changed = copy.copy(self)
        changed._replaced = baselines
        return changed

    def missing(self, candidate: str, surfaces: list[str]) -> list[str]:
        """Return the surfaces for which a candidate must be fitted before it can be read."""
        if self.quarantine.holds(candidate):
            raise AssayError(f"{candidate} is quarantined, so it can be neither a control nor a member")
        saved = saved_surfaces(self._candidates / candidate)
        return [surface for surface in surfaces if surface not in saved]

    def read(self, name: str, surfaces: list[str]) -> Predictions:
        """Return a model's predictions. They are empty for an incumbent that the log lacks."""
        if name == INCUMBENT:
            return self._incumbent(surfaces)
        if name in self._replaced:
            return {surface: self._replaced[name][surface] for surface in surfaces}
        folder = self._baselines if name in (BASELINE, POPULARITY) else self._candidates
        return load_predictions(folder / name, surfaces)

    def read_one(self, name: str, surface: str) -> Prediction:
        return self.read(name, [surface])[surface]

    def _incumbent(self, surfaces: list[str]) -> Predictions:
        logged = {surface: self.data.truth(surface).incumbent for surface in surfaces}
        return {surface: Prediction(scores[None]) for surface, scores in logged.items() if scores is not None}
