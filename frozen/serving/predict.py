"""Score new rows with a run's fitted portfolio. It is a script, which takes a `Request` on standard input.

Fitted models refer to the kit that they were fitted with, so later versions of Assay take this file
from git history and call it. The request may therefore gain keys, but never lose or change one.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from pydantic import BaseModel

from frozen.candidate import Candidate
from frozen.contracts import Array, Column, FeedbackRules, Kind, Schema, Together
from frozen.data.freeze.rows import read_rows
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec
from frozen.errors import ERROR_PREFIX, AssayError
from frozen.finalize import submission
from frozen.guard import pins
from frozen.guard.jobs import feed_for, open_job
from frozen.params import Runner
from frozen.records.portfolio import Blend
from frozen.refusal import Refused
from frozen.scoring.fusion import fuse_scores
from frozen.serving import training_profile


class Request(BaseModel):
    run: Path
    """The run folder."""
    spec: Spec
    """How to read the rows."""
    rows: Path
    out: Path
    header: list[str]
    columns: list[Column]
    outcomes: dict[str, Kind]
    time_zone: str = "UTC"
    together: Together = "timestamp"
    k: int = 5
    vector_lengths: dict[str, int] = {}
    log_rows: int
    runner: Runner
    portfolio: Blend
    feedback: FeedbackRules = {}
    feed: Path | None = None
    """A Parquet file of the impressions and the outcomes since the model's history, as they are frozen."""


def predict(request: Request) -> int:
    """Write the scores, and return the number of rows. Doubts about a column are printed."""
    pins.verify()
    schema = Schema(
        tuple(request.columns),
        request.outcomes,
        request.time_zone,
        request.together,
        request.k,
        request.feedback,
    )
    spec, folder = request.spec, request.run / training_profile.FOLDER
    rows, ids = read_rows(spec, request.rows, request.vector_lengths, folder)

    headers = {column.name: header for column, header in declared(spec).items()}
    headers |= {"user": spec.user, "item": spec.item}
    sample = rows.take(np.arange(0, len(rows), len(rows) // training_profile.LATEST_ROWS + 1))
    for notice in training_profile.TrainingProfile.load(folder).notices(
        {name: sample[name].to_numpy() for name in headers}, headers
    ):
        print(notice)

    scores: dict[str, Array] = {}
    fed = pq.read_table(request.feed) if request.feed else None
    for name in request.portfolio.members:
        candidate = Candidate.load(request.run / "candidates" / name)
        feed = None if fed is None else feed_for(candidate, fed)
        try:
            with open_job(candidate, schema, request.runner, request.log_rows + len(rows)) as job:
                step = job.score(request.run / "models" / f"{name}.bin", rows, feed=feed)
                job.run()
                scores[name] = step.prediction().scores
        except Refused as refused:
            raise AssayError(f"the portfolio member {name} failed: {refused.refusal.reason}") from None

    fused = fuse_scores(request.portfolio, scores, rows["group"].to_numpy())
    submission.write(request.out, request.header, ids, fused)
    return len(rows)


if __name__ == "__main__":
    try:
        print(predict(Request.model_validate_json(sys.stdin.read())))
    except (AssayError, OSError) as error:
        sys.exit(f"{ERROR_PREFIX}{error}")
