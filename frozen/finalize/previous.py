"""An earlier run's model as a rival. The agent scores the test rows with it, and declares the file."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from frozen import paths
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.files import sha256_file, write_atomic
from frozen.judge.compare.lift import Counted
from frozen.judge.compare.rivals import gain_over
from frozen.judge.looks.looks import Look
from frozen.params import Previous
from frozen.records.comparison import Comparison

FILE = "previous.npz"


def save(file: Path, scores: Array, is_new: Array, history_end: str, problem: str = "") -> None:
    """`problem` says why there are no scores. It may quote the log, so it stays out of params.yaml."""
    content = io.BytesIO()
    np.savez(content, scores=scores, is_new=is_new, history_end=history_end, problem=problem)
    write_atomic(file, content.getvalue())


@dataclass(frozen=True)
class PreviousScores:
    run: str
    sha256: str
    scores: Array
    is_new: Array
    """Which test rows the model has not learnt from."""
    history_end: str
    problem: str

    @classmethod
    def declared(cls, previous: Previous | None) -> Self | None:
        """Return the scores that `finalize.previous` names, if it names any."""
        if previous is None:
            return None
        file = paths.home() / previous.file
        if not file.is_file() or sha256_file(file) != previous.sha256:
            raise AssayError(f"params.yaml: finalize.previous: {previous.file} is missing or has changed")
        with np.load(file) as saved:
            texts = str(saved["history_end"]), str(saved["problem"])
            return cls(previous.run, previous.sha256, saved["scores"], saved["is_new"], *texts)

    def compare(
        self, data: Dataset, ours: Array, look: Look, counted: Counted
    ) -> tuple[Comparison, list[str]]:
        """Return our gain on the test rows that are new to both models, and the notices on it."""
        if self.problem:
            raise AssayError(self.problem)
        if len(self.scores) != data.manifest.windows["test"].rows:
            raise AssayError("its scores are for other test rows")
        if look.previous != self.sha256:  # a replay is free, so it may score no new model
            raise AssayError("this submission had its look without those scores")

        rows = self.is_new & counted.get("test", True)
        if not (rows.any() and data.lists("test", rows).mixed):
            raise AssayError(
                f"it was fitted on this test window, up to {self.history_end}, "
                "which leaves no list to compare"
            )
        gain = gain_over(data, "test", ours, self.scores, rows)

        if self.is_new.all():
            return gain, []
        return gain, [
            f"The model of {self.run} was fitted on some of this test window, up to {self.history_end}, so "
            f"the comparison with it is on the {rows.mean():.0%} of the rows that are new to both."
        ]
