"""A careless harness, which hands development labels to the code that scores them.

It exists to show what the real one prevents. An import rule keeps it out of a research run's reach.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import JsonValue

from agent.library import adopt
from agent.research.researcher import edit
from frozen.candidate import Candidate
from frozen.contracts import Columns
from frozen.data.dataset.dataset import Dataset
from frozen.guard.jobs import open_job
from frozen.params import Runner
from frozen.scoring.prediction import Prediction


def user_history(**params: JsonValue) -> Candidate:
    """Return the library's GBDT with each user's record as a feature. With `running=True` it leaks."""
    source = (Path(__file__).parent / "blocks/user_history.py").read_text("utf-8")
    return edit(adopt("gbdt"), {"build_features": source}, {"loss": "lambdarank", **params})


def score(candidate: Candidate, window: str, data: Dataset, runner: Runner) -> tuple[Prediction, Columns]:
    """Return scores and features. Nobody has the test labels in advance, so there they are 0."""
    rows = data.rows(window)
    label = np.zeros(len(rows), np.int8) if window == "test" else data.truth(window).label
    with open_job(candidate, data.schema, runner, data.manifest.rows) as job:
        fit = job.fit(data.history(window))
        scored = job.score(fit.state, rows.append_column("label", pa.array(label)), inspect=True)
        job.run()
        return scored.prediction(), scored.features()
