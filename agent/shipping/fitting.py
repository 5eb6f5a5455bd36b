"""Fitting a portfolio's members outside the pipeline. No window's labels are read, so it is never a look."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.guard.jobs import open_job
from frozen.refusal import Refused
from frozen.runner import untrusted
from frozen.serving import training_profile
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue


def fit_into(
    folder: Path,
    members: Iterable[Candidate],
    history: pa.Table,
    sides: dict[str, pa.Table],
    queue: Queue,
) -> None:
    """Leave in `folder` what a finished run has: candidates/, models/ and serving/."""
    schema, runner = queue.data.schema, queue.runner

    def fit(candidate: Candidate) -> None:
        candidate.save(folder / "candidates")
        try:
            with open_job(candidate, schema, runner, len(history)) as job:
                step = job.fit(history, most_rows=queue.budget.training_rows(len(history)))
                job.run()
                untrusted.copy(step.state, folder / "models" / f"{candidate.hash}.bin", job.limits.memory)
        except Refused as refused:
            raise AssayError(
                f"the portfolio member {candidate.hash} failed: {refused.refusal.reason}"
            ) from None

    queue.map(fit, members, len(history))
    training_profile.save(history, sides, schema, folder / training_profile.FOLDER)


def validated_into(folder: Path, members: list[Candidate], queue: Queue) -> None:
    """Leave there the members as they were fitted for validation, which the cache has after a run."""
    data = queue.data
    unfitted = [
        each for each in members if not queue.copy_validated(each, folder / "models" / f"{each.hash}.bin")
    ]
    requests = [
        FitRequest(
            each, "valid", folder / "models" / f"{each.hash}.bin", with_random_rows=False, is_probed=False
        )
        for each in unfitted
    ]
    try:
        queue.fit(requests, on_this_machine=True)
    except Refused as refused:
        raise AssayError(f"a member of the portfolio failed: {refused.refusal.reason}") from None
    training_profile.save(data.history("valid"), data.sides(), data.schema, folder / training_profile.FOLDER)
    if data.schema.feedback:
        training_profile.save_lead_in(data.lead_in("valid"), folder / training_profile.FOLDER)
