"""Fitting a portfolio's members outside the pipeline. No window's labels are read, so it is never a look."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Schema, Source
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.guard.jobs import open_job
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.runner import untrusted
from frozen.serving import training_profile

JOBS = 2


def fit_into(
    folder: Path,
    members: Iterable[Candidate],
    history: pa.Table,
    sides: dict[Source, pa.Table],
    schema: Schema,
    runner: Runner,
) -> None:
    """Leave in `folder` what a finished run has: candidates/, models/ and serving/."""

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

    with ThreadPoolExecutor(runner.jobs or JOBS) as pool:
        list(pool.map(fit, members))
    training_profile.save(history, sides, schema, folder / training_profile.FOLDER)
