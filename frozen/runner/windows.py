"""One job for each window: fit on its history, score its rows, and probe the fitted model."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from frozen.candidate import Candidate
from frozen.data.frozen import Frozen
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.guard import lookahead, pins
from frozen.outcome import Prediction, Refused
from frozen.params import Runner
from frozen.runner import untrusted
from frozen.runner.job import Job

LARGE_LOG_ROWS = 1_000_000


@dataclass(frozen=True)
class Order:
    candidate: Candidate
    window: str
    keep_state: Path | None = None


@dataclass(frozen=True)
class Fitted:
    predictions: dict[str, Prediction]
    """By surface: the window, and its random-exposure twin if there is one."""
    curve: list[float]


def run_all(orders: list[Order], data: Frozen, runner: Runner) -> list[Fitted]:
    """Raises the first refusal."""
    results = try_all(orders, data, runner)
    for result in results:
        if isinstance(result, Refused):
            raise result
    return [result for result in results if isinstance(result, Fitted)]


def try_all(orders: list[Order], data: Frozen, runner: Runner) -> list[Fitted | Refused]:
    shared = (data.path.resolve(), runner, pins.digest())
    with _executor(runner, data.manifest.rows) as pool:
        # The last fold has the longest history, so it starts first and does not run on alone.
        futures = [pool.submit(_run, order, *shared) for order in orders[::-1]][::-1]
        return [error if isinstance(error := f.exception(), Refused) else f.result() for f in futures]


def _run(order: Order, frozen: Path, runner: Runner, pinned: str) -> Fitted:
    if pins.verify() != pinned or not frozen.exists():
        raise AssayError("a Dask worker must run this workspace's code and see its files at the same paths")
    data = Frozen(frozen)
    with Job(order.candidate, data.schema, runner, data.manifest.rows) as job:
        fit = job.fit(data.history(order.window))
        rows = {surface: data.rows(surface) for surface in data.surfaces(order.window)}
        prefixes = [job.score(fit.state, p) for p in lookahead.prefixes(rows[order.window], order.candidate)]
        scored = {surface: job.score(fit.state, table) for surface, table in rows.items()}
        job.run()
        predictions = {surface: step.prediction() for surface, step in scored.items()}
        lookahead.check(rows[order.window], predictions[order.window], [p.prediction() for p in prefixes])
        if order.keep_state:
            write_atomic(order.keep_state, untrusted.read_bytes(fit.state, job.limits.memory))
        return Fitted(predictions, fit.report().curve)


@contextmanager
def _executor(runner: Runner, log_rows: int) -> Iterator[Executor]:
    if runner.scheduler is None:
        # Three at once even on two cores, so that the folds end together, unless memory is dearer.
        with ThreadPoolExecutor(runner.jobs or (3 if log_rows < LARGE_LOG_ROWS else 2)) as pool:
            yield pool
        return
    try:
        from distributed import Client

        client = Client(runner.scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise AssayError('runner.scheduler needs Dask: pip install ".[dask]"') from None
    except (OSError, ValueError) as error:
        raise AssayError(f"no Dask scheduler answers at {runner.scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
