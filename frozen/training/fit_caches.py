"""What a later fit can use again: a fit's scan, its columns, its fitted parts and its models."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from frozen.candidate import Candidate
from frozen.data.dataset.ablation import Without
from frozen.data.dataset.dataset import Dataset
from frozen.files import sha256_json, sha256_text, write_json
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.runner import untrusted
from frozen.runner.plan import PART_SUFFIX
from frozen.runner.untrusted import Report
from frozen.training.cache import cache_folder

LEAST_ROOM, ROOM_FOR_A_ROW = 100_000_000, 700
"""The bytes that one history's parts may take. That is enough for about three sets of features."""
SMALL_PART = 100_000


@dataclass(frozen=True)
class PartCache:
    """The scans, columns and `ctx.part` results of one history. Only a worker may load a part.

    Any fit on that history may read them, since they hold nothing that it may not see.
    """

    folder: Path
    room: int

    @classmethod
    def of(cls, window: str, without: Without, data: Dataset, runner: Runner) -> Self:
        span = data.manifest.windows[window]
        key = sha256_json([str(span.history_end), without])
        folder = (cache_folder(data, runner) / "parts" / key[:16]).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder, LEAST_ROOM + ROOM_FOR_A_ROW * span.history_rows)

    def lock_for(self, candidate: Candidate) -> Path | None:
        """Return the file that a fit holds while it makes parts which another might need too, if it does."""
        code = "\n".join(candidate.blocks.values())
        if not (trust_in(candidate).may_share_fits and re.search(r"\bctx\.(part|scan|share)\b", code)):
            return None
        return self.folder.with_suffix(f".{sha256_text(candidate.blocks['build_features'])[:16]}.lock")

    def add(self, parts: list[Path], limit: int) -> None:
        """Copy a worker's new parts, of at most `limit` bytes each, and drop old ones that have no room."""
        for part in parts:
            untrusted.copy(part, self.folder / part.name, limit)
        with suppress(FileNotFoundError):  # another job is dropping them too
            files, used = {file: file.stat() for file in self.folder.glob(f"*{PART_SUFFIX}")}, 0
            for file in sorted(files, key=lambda file: -files[file].st_mtime):
                used += files[file].st_size
                if used > self.room and files[file].st_size > SMALL_PART:
                    file.unlink()


@dataclass(frozen=True)
class SavedModels:
    """Fitted models in a file, which only a worker may load."""

    path: Path
    report: Report

    def complete(self) -> None:
        write_json(self.path.with_suffix(".json"), self.report)


class ModelCache:
    """Validation's models, for jumps, random-exposure rows and exports. With `refit: false`, the test too."""

    def __init__(self, data: Dataset, runner: Runner) -> None:
        self._folder = cache_folder(data, runner).resolve()
        self._windows = data.manifest.windows

    def place(self, candidate: Candidate, window: str, without: Without) -> Path | None:
        """Return where the models of this fit are kept, if they can be used again."""
        if self._windows[window].history_end != self._windows["valid"].history_end:
            return None
        return self._folder / candidate.hash / f"{sha256_json(without)[:16]}.bin"

    def find(self, place: Path | None) -> SavedModels | None:
        if not (place and place.with_suffix(".json").exists()):
            return None
        return SavedModels(place, Report.model_validate_json(place.with_suffix(".json").read_bytes()))
