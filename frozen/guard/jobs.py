"""Jobs as the rest of Assay opens them: where there is no sandbox, the shipped blocks may still run."""

from pathlib import Path

import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Array, Schema
from frozen.guard.lookahead import Scorer
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.runner import machine
from frozen.runner.job import Feed, Job


def open_job(candidate: Candidate, schema: Schema, runner: Runner, log_rows: int) -> Job:
    """Return a job for this candidate, to use in a `with` statement."""
    return Job(candidate, schema, _trusting_shipped(candidate, runner), log_rows)


def scorer(
    state: Path, candidate: Candidate, schema: Schema, runner: Runner, log_rows: int, feed: Feed | None = None
) -> Scorer:
    """Return a function that scores tables with the fitted models in `state`, in one job for each call."""

    def score(tables: list[pa.Table]) -> list[Array]:
        with open_job(candidate, schema, runner, log_rows) as job:
            steps = [job.score(state, table, feed=feed) for table in tables]
            if steps:
                job.run()
            return [step.prediction().scores for step in steps]

    return score


def feed_for(candidate: Candidate, table: pa.Table) -> Feed:
    return Feed(table, is_streamed=not trust_in(candidate).may_see_a_fresh_window)


def check_machine(candidate: Candidate, runner: Runner) -> None:
    """Raise now the error that opening a job on this machine would."""
    machine.check(_trusting_shipped(candidate, runner))


def _trusting_shipped(candidate: Candidate, runner: Runner) -> Runner:
    if trust_in(candidate).may_run_unconfined:
        return runner.model_copy(update={"allow_unconfined": True})
    return runner
