"""Which candidates wait for a person's audit. The marks lie with the runs, so they outlast every cache."""

from enum import StrEnum
from pathlib import Path

from frozen.files import write_atomic

FOLDER = Path("runs/.shelf/quarantine")


class Mark(StrEnum):
    QUARANTINED = "quarantined"
    RELEASED = "released"


class Quarantine:
    def __init__(self, home: Path, data_digest: str) -> None:
        self._folder = home / FOLDER / data_digest

    def mark_of(self, candidate: str) -> Mark | None:
        file = self._folder / candidate
        return Mark(file.read_text("utf-8")) if file.exists() else None

    def holds(self, candidate: str) -> bool:
        return self.mark_of(candidate) is Mark.QUARANTINED

    def add(self, candidate: str) -> None:
        write_atomic(self._folder / candidate, Mark.QUARANTINED.encode())

    def release(self, candidate: str) -> None:
        if self.holds(candidate):
            write_atomic(self._folder / candidate, Mark.RELEASED.encode())
