"""Fitting a portfolio's members outside the pipeline. No window's labels are read, so it is never a look."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Source
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.guard.jobs import open_job
from frozen.refusal import Refused
from frozen.runner import untrusted
from frozen.serving import training_profile
from frozen.training.queue import Queue


def fit_into(
    folder: Path,
    members: Iterable[Candidate],
    history: pa.Table,
    sides: dict[Source, pa.Table],
    queue: Queue,
) -> None:
    """Leave in `folder` what a finished run has: candidates/, models/ and serving/."""
    schema, runner = queue.data.schema, queue.runner

    def fit(candidate: Candidate) -> None:
        candidate.save(folder / "candidates")
        try:
            with open_job(candidate, schema, runner, len(history)) as job:
                step = job.fit(history)
                job.run()
                state = untrusted.read_bytes(step.state, job.limits.memory)
        except Refused as refused:
            raise AssayError(
                f"the portfolio member {candidate.hash} failed: {refused.refusal.reason}"
            ) from None
        write_atomic(folder / "models" / f"{candidate.hash}.bin", state)

    queue.map(fit, members)
    training_profile.save(history, sides, schema, folder / training_profile.FOLDER)
