"""A fitted candidate's scores on validation with some columns shuffled, by which a jump is traced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from frozen import scratch
from frozen.candidate import Candidate
from frozen.data.dataset import ablation
from frozen.guard.jobs import feed_for, scorer
from frozen.scoring.prediction import Prediction
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue


@contextmanager
def scorer_without(candidate: Candidate, queue: Queue) -> Iterator[Callable[[list[str]], Prediction]]:
    """Fit the candidate, and yield a function that scores validation with the named columns shuffled."""
    data, rows = queue.data, queue.data.rows("valid")
    with scratch.folder("jump") as folder:
        state = folder / "state.bin"
        [fit] = queue.fit(
            [FitRequest(candidate, "valid", state, with_random_rows=False)], on_this_machine=True
        )
        feed = feed_for(candidate, data.feed("valid")) if data.schema.feedback else None
        score = scorer(state, candidate, data.schema, queue.runner, data.manifest.rows, feed)

        def without(names: list[str]) -> Prediction:
            if not names:
                return fit.predictions["valid"]
            table, places = ablation.table(rows, tuple(names))
            return Prediction(score([table])[0][None, places])

        yield without
