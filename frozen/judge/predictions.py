"""Everything that the judge can compare, by name: the baselines, the incumbent and candidates."""

from pathlib import Path

from frozen import paths
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.judge import ledgers
from frozen.params import BASELINE, INCUMBENT, POPULARITY, Runner
from frozen.refusal import Refused
from frozen.scoring.prediction import Prediction, Predictions
from frozen.training import candidate_store
from frozen.training.cache import PredictionCache
from frozen.training.executor import Fitted, Order, try_all
from frozen.training.retrain import retrain
from frozen.training.score_files import load_predictions


class Contenders:
    def __init__(self, data: Dataset, runner: Runner, baselines: Path = paths.BASELINE) -> None:
        self.data = data
        self.runner = runner
        self.cache = PredictionCache(data, runner)
        self._baselines = baselines

    def add(self, candidate: Candidate, predictions: Predictions) -> None:
        """Let later experiments name this candidate as their control or as a member."""
        candidate_store.add(candidate)
        self.cache.put(candidate.hash, predictions)

    def predict(self, name: str, surfaces: list[str]) -> Predictions:
        """Its predictions, for which a candidate is trained if need be. Empty for an absent incumbent."""
        if name == INCUMBENT:
            return self._incumbent(surfaces)
        if name in (BASELINE, POPULARITY):
            return load_predictions(self._baselines / name, surfaces)

        if self.is_quarantined(name):
            raise AssayError(f"{name} is quarantined, so it can be neither a control nor a member")
        missing = self.cache.missing(name, surfaces)
        if missing:
            candidate = candidate_store.find(name)
            self.add(candidate, self._retrain(candidate, missing))
        return self.cache.get(name, surfaces)

    def is_quarantined(self, name: str) -> bool:
        """The cache has the latest word. Once it is deleted, the ledgers remember."""
        if self.cache.is_quarantined(name):
            return True
        is_accepted = not self.cache.missing(name, ["valid"])
        return not is_accepted and ledgers.is_quarantined(paths.home(), self.data.manifest.digest, name)

    def fit(self, orders: list[Order]) -> list[Fitted | Refused]:
        return try_all(orders, self.data, self.runner)

    def predict_one(self, name: str, surface: str) -> Prediction:
        return self.predict(name, [surface])[surface]

    def _retrain(self, candidate: Candidate, surfaces: list[str]) -> Predictions:
        return retrain(candidate, surfaces, self.data, self.runner)

    def _incumbent(self, surfaces: list[str]) -> Predictions:
        logged = {surface: self.data.truth(surface).incumbent for surface in surfaces}
        return {surface: Prediction(scores[None]) for surface, scores in logged.items() if scores is not None}
