"""The parts of a fit that a later fit can use again: its scan, and its models."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frozen.candidate import Candidate
from frozen.data.dataset.ablation import Without
from frozen.data.dataset.dataset import Dataset
from frozen.files import sha256_json, write_json
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.runner.untrusted import Report
from frozen.training.cache import cache_folder

Shared = dict[str, Any]


class ScanCache:
    """What `ctx.share` made, by the history and the build_features that it came from."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = cache_folder(data, runner) / "shared"
        self._windows = data.manifest.windows

    def get(self, candidate: Candidate, window: str, without: Without = None) -> Shared:
        file = self._file(candidate, window, without)
        return json.loads(file.read_bytes()) if file.exists() else {}

    def put(self, candidate: Candidate, window: str, shared: Shared, without: Without = None) -> None:
        if shared and trust_in(candidate).may_share_scans:
            write_json(self._file(candidate, window, without), shared)

    def _file(self, candidate: Candidate, window: str, without: Without) -> Path:
        key = sha256_json(
            [candidate.blocks["build_features"], str(self._windows[window].history_end), without]
        )
        return self._folder / f"{key[:16]}.json"


@dataclass(frozen=True)
class SavedModels:
    """Fitted models in a file, which only a worker may load."""

    path: Path
    report: Report

    def complete(self) -> None:
        write_json(self.path.with_suffix(".json"), self.report)


class ModelCache:
    """With `refit: false` the test window has validation's history, so validation's models serve it too."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = cache_folder(data, runner).resolve()
        windows = data.manifest.windows
        self._has_one_history = windows["valid"].history_end == windows["test"].history_end

    def place(self, candidate: Candidate, window: str) -> Path | None:
        """Where a fit for this window should leave its state, if that can be used again."""
        return (
            self._folder / candidate.hash / "state.bin"
            if self._has_one_history and window == "valid"
            else None
        )

    def find(self, candidate: Candidate, window: str) -> SavedModels | None:
        path = self.place(candidate, "valid")
        if not (path and window == "test" and path.with_suffix(".json").exists()):
            return None
        return SavedModels(path, Report.model_validate_json(path.with_suffix(".json").read_bytes()))
