"""What becomes of a candidate in the stages that run it."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from frozen.contracts import Array
from frozen.files import write_atomic

Verdict = Literal["confirmed", "promising", "inconclusive", "worse", "no-op", "leak", "invalid"]


class Refusal(BaseModel):
    verdict: Verdict
    reason: str
    retry: bool = False
    """A timeout or a memory kill: the same candidate may pass another time."""


class Refused(Exception):
    """The candidate's fault, so a result and not a failure of the pipeline."""

    def __init__(self, verdict: Verdict, reason: str, retry: bool = False) -> None:
        super().__init__(verdict, reason, retry)
        self.refusal = Refusal(verdict=verdict, reason=reason, retry=retry)


class Status(BaseModel):
    """Handed from guard to validate to backtest to judge. After a refusal they only pass it on."""

    candidate: str
    sandbox: str
    refusal: Refusal | None = None
    warnings: list[str] = []
    curve: list[float] = []

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())


@dataclass(frozen=True)
class Prediction:
    """Scores for one window's rows."""

    seeds: Array
    """One row for each seed."""
    combined: Array | None = None
    """None for a reference model, which is judged by the mean of its seeds' metrics."""

    @property
    def scores(self) -> Array:
        return self.seeds.mean(axis=0) if self.combined is None else self.combined

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.scores.tobytes()).hexdigest()[:16]

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        np.save(content, self.seeds)
        if self.combined is not None:
            np.save(content, self.combined)
        write_atomic(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> Self:
        with path.open("rb") as file:
            seeds = np.load(file)
            return cls(seeds, np.load(file) if file.tell() < path.stat().st_size else None)


def save_predictions(folder: Path, predictions: dict[str, Prediction]) -> None:
    for surface, prediction in predictions.items():
        prediction.save(folder / f"{surface}.scores")


def load_predictions(folder: Path) -> dict[str, Prediction]:
    return {path.stem: Prediction.load(path) for path in sorted(folder.glob("*.scores"))}
