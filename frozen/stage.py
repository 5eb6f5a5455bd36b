"""What every stage does first and last."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from frozen import paths, privacy
from frozen.candidate import Candidate
from frozen.errors import ERROR_PREFIX, AssayError
from frozen.files import append_line, write_json
from frozen.guard import pins
from frozen.params import Params, load_params
from frozen.records.status import Status
from frozen.refusal import Refused
from frozen.training import candidate_store


def run(main: Callable[[Params], None]) -> None:
    gc.freeze()
    gc.enable()
    try:
        pins.verify()
        privacy.follow(paths.home())
        main(candidate_store.with_hashes(load_params()))
    except (AssayError, OSError) as error:
        sys.exit(f"{ERROR_PREFIX}{error}")


def is_typed_by_hand() -> bool:
    """Return whether a person started the pipeline. In a lab, what a stage prints goes to a file."""
    return paths.KEPT_SOURCE not in os.environ


def working_candidate(params: Params) -> Candidate:
    return Candidate.from_blocks(Path("blocks"), params.model)


def admitted_candidate(params: Params, status: Status) -> Candidate:
    """Return the working candidate, provided that it is the one that passed the guard."""
    candidate = working_candidate(params)
    if candidate.hash != status.candidate:
        raise AssayError("blocks/ or the model params changed after the guard stage: run the whole pipeline")
    return candidate


@contextmanager
def recording(status: Status, path: Path) -> Iterator[None]:
    """DVC records nothing for a failed run, so a candidate's failure becomes the stage's output."""
    try:
        yield
    except Refused as refused:
        status.refusal = refused.refusal
        if is_typed_by_hand():
            print(
                refused.traceback, f"Refused as {refused.refusal.verdict}: {refused.refusal.reason}", sep=""
            )
        if refused.refusal.retry:
            allow_retry(status.candidate)
    write_json(path, status)


def allow_retry(candidate: str) -> None:
    """fetch passes the count on as a dependency, so that no cache makes this result permanent."""
    append_line(paths.home() / paths.RETRY_LOG, candidate)
