"""What every stage does first and last."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from frozen import paths
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.files import append_line, write_json
from frozen.guard import pins
from frozen.outcome import Prediction, Refused, Status
from frozen.params import Params, load_params

ERROR_PREFIX = "assay: "


def run(main: Callable[[Params], None]) -> None:
    try:
        pins.verify()
        main(load_params())
    except (AssayError, OSError) as error:
        sys.exit(f"{ERROR_PREFIX}{error}")


def working_candidate(params: Params) -> Candidate:
    return Candidate.from_blocks(Path("blocks"), params.model)


def admitted_candidate(params: Params, status: Status) -> Candidate:
    """The working candidate, provided that it is the one that passed the guard."""
    if (candidate := working_candidate(params)).hash != status.candidate:
        raise AssayError("blocks/ or the model params changed after the guard stage: run the whole pipeline")
    return candidate


@contextmanager
def recording(status: Status, path: Path) -> Iterator[None]:
    """DVC records nothing for a failed run, so a candidate's failure becomes the stage's output."""
    try:
        yield
    except Refused as refused:
        status.refusal = refused.refusal
        if refused.refusal.retry:
            # fetch passes the count on as a dependency, so that no cache makes this result permanent.
            append_line(paths.home() / paths.RETRY_LOG, status.candidate)
    write_json(path, status)


def save_predictions(folder: Path, predictions: dict[str, Prediction]) -> None:
    for surface, prediction in predictions.items():
        prediction.save(folder / f"{surface}.scores")


def load_predictions(folder: Path) -> dict[str, Prediction]:
    return {path.stem: Prediction.load(path) for path in sorted(folder.glob("*.scores"))}
