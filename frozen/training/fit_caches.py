"""The parts of a fit that a later fit can use again: its scan, its fitted parts and its models."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from frozen.candidate import Candidate
from frozen.data.dataset.ablation import Without
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.eval_sets import VALID_RANDOM
from frozen.files import sha256_json, write_atomic, write_json
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.runner import untrusted
from frozen.runner.plan import PART_SUFFIX
from frozen.runner.untrusted import Report
from frozen.training.cache import cache_folder

Shared = dict[str, Any]
MAX_PARTS = 13
"""For each history. That is room for the parts of three sets of features."""


class ScanCache:
    """What `ctx.share` made, by the history and the build_features that it came from."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = cache_folder(data, runner) / "shared"
        self._windows = data.manifest.windows

    def get(self, candidate: Candidate, window: str, without: Without = None) -> Shared:
        file = self._file(candidate, window, without)
        return json.loads(file.read_bytes()) if file.exists() else {}

    def put(self, candidate: Candidate, window: str, shared: Shared, without: Without = None) -> None:
        if shared and trust_in(candidate).may_share_fits:
            write_json(self._file(candidate, window, without), shared)

    def _file(self, candidate: Candidate, window: str, without: Without) -> Path:
        key = sha256_json(
            [candidate.blocks["build_features"], str(self._windows[window].history_end), without]
        )
        return self._folder / f"{key[:16]}.json"


@dataclass(frozen=True)
class PartCache:
    """What `ctx.part` fitted, for one history and one set of blocks. Only a worker may load a part."""

    folder: Path

    @classmethod
    def of(
        cls, candidate: Candidate, window: str, without: Without, data: Dataset, runner: Runner
    ) -> Self | None:
        """Return the cache for this fit, or None if its blocks use no parts or may not share them."""
        uses_parts = any("ctx.part(" in text for text in candidate.blocks.values())
        if not (uses_parts and trust_in(candidate).may_share_fits):
            return None
        key = sha256_json([candidate.blocks, str(data.manifest.windows[window].history_end), without])
        folder = (cache_folder(data, runner) / "parts" / key[:16]).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder)

    def add(self, parts: list[Path], limit: int) -> None:
        """Copy a worker's new parts, of at most `limit` bytes each, and drop the oldest beyond MAX_PARTS."""
        for part in parts:
            write_atomic(self.folder / part.name, untrusted.read_bytes(part, limit))
        with suppress(FileNotFoundError):  # another job is dropping them too
            oldest_first = sorted(self.folder.glob(f"*{PART_SUFFIX}"), key=lambda file: file.stat().st_mtime)
            for file in oldest_first[:-MAX_PARTS]:
                file.unlink()


@dataclass(frozen=True)
class SavedModels:
    """Fitted models in a file, which only a worker may load."""

    path: Path
    report: Report

    def complete(self) -> None:
        write_json(self.path.with_suffix(".json"), self.report)


class ModelCache:
    """Validation's models, which score its random-exposure rows later. With `refit: false`, the test too."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = cache_folder(data, runner).resolve()
        self._windows = data.manifest.windows
        self._is_needed = not data.manifest.refit or VALID_RANDOM.name in data.manifest.random_windows

    def place(self, candidate: Candidate, window: str, without: Without) -> Path | None:
        """Return where the models of this fit are kept, if they can be used again."""
        if not self._is_needed or self._windows[window].history_end != self._windows["valid"].history_end:
            return None
        return self._folder / candidate.hash / f"{sha256_json(without)[:16]}.bin"

    def find(self, place: Path | None) -> SavedModels | None:
        if not (place and place.with_suffix(".json").exists()):
            return None
        return SavedModels(place, Report.model_validate_json(place.with_suffix(".json").read_bytes()))
