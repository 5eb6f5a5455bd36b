"""One job for each window: fit on its history, score its rows, and probe the fitted model."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from frozen.candidate import Candidate
from frozen.data.dataset import Dataset
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.guard import lookahead, pins
from frozen.guard.jobs import open_job
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.runner import untrusted
from frozen.scoring.prediction import Predictions
from frozen.training.cache import Shared, Shares

LARGE_LOG_ROWS = 1_000_000


@dataclass(frozen=True)
class Order:
    candidate: Candidate
    window: str
    keep_state: Path | None = None
    """Where to save the fitted models."""


@dataclass(frozen=True)
class Fitted:
    predictions: Predictions
    curve: list[float]
    findings: list[untrusted.Finding]
    shared: Shared


def run_all(orders: list[Order], data: Dataset, runner: Runner) -> list[Fitted]:
    """One fit for each order. Raises the first refusal."""
    fits = []
    for result in try_all(orders, data, runner):
        if isinstance(result, Refused):
            raise result
        fits.append(result)
    return fits


def try_all(orders: list[Order], data: Dataset, runner: Runner) -> list[Fitted | Refused]:
    """One fit or refusal for each order."""
    folder, pinned = data.path.resolve(), pins.digest()
    shares = Shares(data, runner)
    with _executor(runner, data.manifest.rows) as pool:
        # The last fold has the longest history, so it starts first and does not run on alone.
        futures = [
            pool.submit(_run, order, shares.get(order.candidate, order.window), folder, runner, pinned)
            for order in reversed(orders)
        ]
        results = [_result(future) for future in reversed(futures)]

    for order, result in zip(orders, results, strict=True):
        if isinstance(result, Fitted):
            shares.put(order.candidate, order.window, result.shared)
    return results


def _result(future: Future[Fitted]) -> Fitted | Refused:
    try:
        return future.result()
    except Refused as refused:
        return refused


def _run(order: Order, shared: Shared, folder: Path, runner: Runner, pinned: str) -> Fitted:
    if pins.verify() != pinned or not folder.exists():
        raise AssayError("a Dask worker must run this workspace's code and see its files at the same paths")

    data, window = Dataset(folder), order.window
    with open_job(order.candidate, data.schema, runner, data.manifest.rows) as job:
        fit = job.fit(data.history(window), shared=shared)
        rows = {surface: data.rows(surface) for surface in data.surfaces(window)}
        prefixes = lookahead.prefixes(rows[window], order.candidate)
        scored_prefixes = [job.score(fit.state, prefix) for prefix in prefixes]
        scored = {surface: job.score(fit.state, table) for surface, table in rows.items()}
        job.run()

        predictions = {surface: step.prediction() for surface, step in scored.items()}
        lookahead.check(rows[window], predictions[window], [step.prediction() for step in scored_prefixes])
        if order.keep_state:
            write_atomic(order.keep_state, untrusted.read_bytes(fit.state, job.limits.memory))
        report = fit.report()
        return Fitted(predictions, report.curve, report.findings, report.shared)


@contextmanager
def _executor(runner: Runner, log_rows: int) -> Iterator[Executor]:
    if runner.scheduler is None:
        # Three at once even on two cores, so that the folds end together, unless memory is dearer.
        default_jobs = 3 if log_rows < LARGE_LOG_ROWS else 2
        with ThreadPoolExecutor(runner.jobs or default_jobs) as pool:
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
