"""Jobs as the rest of Assay opens them: where there is no sandbox, the shipped blocks may still run."""

from frozen.candidate import Candidate
from frozen.contracts import Schema
from frozen.guard import pins
from frozen.params import Runner
from frozen.runner import machine
from frozen.runner.job import Job


def open_job(candidate: Candidate, schema: Schema, runner: Runner, log_rows: int) -> Job:
    """A job for this candidate, to use in a `with` statement."""
    return Job(candidate, schema, _trusting_shipped(candidate, runner), log_rows)


def check_machine(candidate: Candidate, runner: Runner) -> None:
    """Raise now the error that opening a job on this machine would."""
    machine.check(_trusting_shipped(candidate, runner))


def _trusting_shipped(candidate: Candidate, runner: Runner) -> Runner:
    return runner.model_copy(update={"allow_unconfined": True}) if pins.is_shipped(candidate) else runner
