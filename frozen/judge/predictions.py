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
from frozen.training.score_files import load_predictions, save_predictions, saved_eval_sets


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

    def missing(self, candidate: str, eval_sets: list[str]) -> list[str]:
        """Return the eval sets for which a candidate must be fitted before it can be read."""
        if self.quarantine.holds(candidate):
            raise AssayError(f"{candidate} is quarantined, so it can be neither a control nor a member")
        saved = saved_eval_sets(self._candidates / candidate)
        return [eval_set for eval_set in eval_sets if eval_set not in saved]

    def read(self, name: str, eval_sets: list[str]) -> Predictions:
        """Return a model's predictions. They are empty for an incumbent that the log lacks."""
        if name == INCUMBENT:
            return self._incumbent(eval_sets)
        if name in self._replaced:
            return {eval_set: self._replaced[name][eval_set] for eval_set in eval_sets}
        folder = self._baselines if name in (BASELINE, POPULARITY) else self._candidates
        return load_predictions(folder / name, eval_sets)

    def read_one(self, name: str, eval_set: str) -> Prediction:
        return self.read(name, [eval_set])[eval_set]

    def _incumbent(self, eval_sets: list[str]) -> Predictions:
        logged = {eval_set: self.data.truth(eval_set).incumbent for eval_set in eval_sets}
        return {
            eval_set: Prediction(scores[None]) for eval_set, scores in logged.items() if scores is not None
        }
