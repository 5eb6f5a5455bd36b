"""One job for each window: fit on its history, score its rows, and probe the fitted model."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from frozen.candidate import Candidate
from frozen.data import blind
from frozen.data.dataset import Dataset
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.guard import lookahead, pins
from frozen.guard.jobs import open_job, scorer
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
    without: str | None = None
    """A column, or the clock, of which the model is to learn nothing."""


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
            pool.submit(
                _run, order, shares.get(order.candidate, order.window, order.without), folder, runner, pinned
            )
            for order in reversed(orders)
        ]
        results = [_result(future) for future in reversed(futures)]

    for order, result in zip(orders, results, strict=True):
        if isinstance(result, Fitted):
            shares.put(order.candidate, order.window, result.shared, order.without)
    return results


def _result(future: Future[Fitted]) -> Fitted | Refused:
    try:
        return future.result()
    except Refused as refused:
        return refused


def _run(order: Order, shared: Shared, folder: Path, runner: Runner, pinned: str) -> Fitted:
    if pins.verify() != pinned or not folder.exists():
        raise AssayError("a Dask worker must run this workspace's code and see its files at the same paths")

    data, window, candidate = Dataset(folder), order.window, order.candidate
    schema = blind.schema(data.schema, order.without)
    with open_job(candidate, schema, runner, data.manifest.rows) as job:
        fit = job.fit(blind.table(data.history(window), order.without)[0], shared=shared)
        rows = {surface: blind.table(data.rows(surface), order.without) for surface in data.surfaces(window)}

        # A blinded fit is not probed: the same code has passed on the rows as they are.
        probe = lookahead.Probe(rows[window][0], schema.together, candidate)
        prefixes = [] if order.without else [job.score(fit.state, prefix) for prefix in probe.tables()]
        scored = {surface: job.score(fit.state, table) for surface, (table, _) in rows.items()}
        job.run()

        predictions = {surface: step.prediction().take(rows[surface][1]) for surface, step in scored.items()}
        if not order.without:
            probe.check(predictions[window], [step.prediction() for step in prefixes])
            if window == "valid" and not pins.is_shipped(candidate):
                probe.search(
                    predictions[window], scorer(fit.state, candidate, schema, runner, data.manifest.rows)
                )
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
