"""Other experiments' candidates and predictions, found by hash.

DVC's dependencies are static, so params name a control and portfolio members by content. The store
is only a cache: what is missing from it passes the gates again and is recomputed.
"""

from pathlib import Path

from frozen import paths
from frozen.candidate import Candidate
from frozen.data.frozen import Frozen
from frozen.errors import AssayError
from frozen.files import sha256_json, write_atomic
from frozen.guard import gates, pins
from frozen.outcome import Prediction, Refused
from frozen.params import BASELINE, INCUMBENT, POPULARITY, Runner
from frozen.runner.windows import Order, run_all

FOLDER = Path(".assay/store")
SHELF = FOLDER / "candidates"


class Store:
    def __init__(self, data: Frozen, runner: Runner, baseline: Path = paths.BASELINE) -> None:
        self.data, self.runner, self.baseline, self.home = data, runner, baseline, paths.home()
        settings = runner.model_dump(include={"seeds", "first_seed", "threads", "device"})
        self._folder = self.home / FOLDER / sha256_json([data.manifest.digest, pins.digest(), settings])[:16]

    def candidate(self, name: str) -> Candidate:
        for pattern in (SHELF.as_posix(), "runs/*/candidates", "runs/published/*/candidates"):
            for params in sorted(self.home.glob(f"{pattern}/{name}/params.json")):
                return Candidate.load(params.parent)
        raise AssayError(f"params.yaml names the candidate {name}, which is in no run folder here")

    def put(self, candidate: Candidate, predictions: dict[str, Prediction]) -> None:
        candidate.save(self.home / SHELF)
        self._path(candidate.hash, "quarantine").unlink(missing_ok=True)
        for surface, prediction in predictions.items():
            prediction.save(self._path(candidate.hash, surface))

    def quarantine(self, candidate: Candidate) -> None:
        write_atomic(self._path(candidate.hash, "quarantine"), b"")

    def get(self, name: str, surfaces: list[str]) -> dict[str, Prediction]:
        """The predictions of a candidate, or of a reference model by its name."""
        if name == INCUMBENT:
            scores = {surface: self.data.truth(surface).incumbent for surface in surfaces}
            return {surface: Prediction(s[None]) for surface, s in scores.items() if s is not None}
        if self._path(name, "quarantine").exists():
            raise AssayError(f"{name} is quarantined, so it can be neither a control nor a member")
        if missing := {s.removesuffix("-random") for s in surfaces if not self._path(name, s).exists()}:
            self._recompute(self.candidate(name), sorted(missing))
        return {surface: Prediction.load(self._path(name, surface)) for surface in surfaces}

    def _path(self, name: str, surface: str) -> Path:
        return (
            (self.baseline if name in (BASELINE, POPULARITY) else self._folder) / name / f"{surface}.scores"
        )

    def _recompute(self, candidate: Candidate, windows: list[str]) -> None:
        try:
            gates.inspect(candidate, self.data, self.runner)
            for fitted in run_all([Order(candidate, window) for window in windows], self.data, self.runner):
                self.put(candidate, fitted.predictions)
        except Refused as refused:
            raise AssayError(f"{candidate.hash} cannot be recomputed: {refused.refusal.reason}") from None
