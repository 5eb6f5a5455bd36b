"""A candidate on a window: fit on its history, score its rows, and probe the fitted model."""

import shutil
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from frozen import paths, scratch
from frozen.candidate import Candidate
from frozen.contracts import Finding
from frozen.data.dataset import ablation
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.guard import lookahead, pins
from frozen.guard.jobs import open_job, scorer
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.runner import untrusted
from frozen.scoring.prediction import Predictions
from frozen.training.cache import Shared, Shares, State, States
from frozen.training.pools import Pool, open_pool

T = TypeVar("T")
SEEDS_APART_ROWS = 100_000
"""On a smaller log, a job for each seed costs more than it saves."""


@dataclass(frozen=True)
class Order:
    candidate: Candidate
    window: str
    keep_state: Path | None = None
    """Where to save the fitted models."""
    without: ablation.Without = None
    """Columns, or the clock, of which the model is to learn nothing."""
    probed_down_to: float | None = None
    """For a deep probe, the fewest requests on which look-ahead must be found."""


@dataclass(frozen=True)
class Fitted:
    predictions: Predictions
    curve: list[float]
    findings: list[Finding]
    shared: Shared


@dataclass(frozen=True)
class _Task:
    """All that a job needs, on whichever machine it runs."""

    order: Order
    shared: Shared
    folder: Path
    runner: Runner
    pinned: str
    for_later: Path | None
    """Where to leave the state for the test window, if that has this window's history."""

    def open(self) -> Dataset:
        if pins.verify() != self.pinned or not self.folder.exists():
            raise AssayError(
                "a Dask worker must run this workspace's code and see its files at the same paths"
            )
        return Dataset(self.folder)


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
    shares, states = Shares(data, runner), States(data, runner)
    tasks = []
    for order in orders:
        shared = shares.get(order.candidate, order.window, order.without)
        for_later = None if order.without else states.place(order.candidate, order.window)
        tasks.append(_Task(order, shared, data.path.resolve(), runner, pins.digest(), for_later))

    # The longest history starts first, so that it does not run on alone.
    longest_first = sorted(
        range(len(tasks)), key=lambda at: -data.manifest.windows[orders[at].window].history_rows
    )
    (paths.home() / ".assay").mkdir(parents=True, exist_ok=True)
    with (
        scratch.folder("seeds", paths.home() / ".assay") as states_of_seeds,
        open_pool(runner, data.manifest.rows) as pool,
    ):
        has_room = pool.cores >= 2 * len(orders) and data.manifest.rows >= SEEDS_APART_ROWS
        runs: dict[int, Future[Fitted] | Refused] = {}
        apart: dict[int, list[Future[State]]] = {}
        for at in longest_first:
            order = orders[at]
            state = None if order.without else states.find(order.candidate, order.window)
            if state is None and has_room and _trains_each_seed(order.candidate):
                seeds = range(runner.first_seed, runner.first_seed + runner.seeds)
                apart[at] = [
                    pool.submit(_fit_seed, tasks[at], seed, states_of_seeds / f"{at}-{seed}")
                    for seed in seeds
                ]
            else:
                runs[at] = pool.submit(_run, tasks[at], state)

        for at, futures in apart.items():
            joined = _join([_result(pool, future) for future in futures])
            runs[at] = joined if isinstance(joined, Refused) else pool.submit(_run, tasks[at], joined)
        results = [run if isinstance(run, Refused) else _result(pool, run) for _, run in sorted(runs.items())]

    for order, result in zip(orders, results, strict=True):
        if isinstance(result, Fitted):
            shares.put(order.candidate, order.window, result.shared, order.without)
    return results


def _trains_each_seed(candidate: Candidate) -> bool:
    """The library's networks. Other code might carry something from one seed to the next."""
    return pins.is_shipped(candidate) and "torch" in candidate.blocks["train"]


def _result(pool: Pool, future: Future[T]) -> T | Refused:
    try:
        return pool.result(future)
    except Refused as refused:
        return refused


def _fit_seed(task: _Task, seed: int, out: Path) -> State:
    data, order = task.open(), task.order
    runner = task.runner.model_copy(update={"first_seed": seed, "seeds": 1})
    with open_job(
        order.candidate, ablation.schema(data.schema, order.without), runner, data.manifest.rows
    ) as job:
        fit = job.fit(ablation.table(data.history(order.window), order.without)[0], shared=task.shared)
        job.run()
        write_atomic(out, untrusted.read_bytes(fit.state, job.limits.memory))
        return State(out, fit.report())


def _join(seeds: list[State | Refused]) -> State | Refused:
    """The first seed's state, with the others' models after its own."""
    states = [each for each in seeds if isinstance(each, State)]
    if len(states) < len(seeds):
        return next(each for each in seeds if isinstance(each, Refused))
    with states[0].path.open("ab") as joined:
        for state in states[1:]:
            with state.path.open("rb") as models:
                shutil.copyfileobj(models, joined)
    return states[0]


def _run(task: _Task, fitted: State | None) -> Fitted:
    data, order, runner = task.open(), task.order, task.runner
    window, candidate = order.window, order.candidate
    schema = ablation.schema(data.schema, order.without)
    with open_job(candidate, schema, runner, data.manifest.rows) as job:
        if fitted is None:
            fit = job.fit(ablation.table(data.history(window), order.without)[0], shared=task.shared)
        state = fitted.path.resolve() if fitted else fit.state
        rows = {
            surface: ablation.table(data.rows(surface), order.without) for surface in data.surfaces(window)
        }

        # A blinded fit is not probed: the same code has passed on the rows as they are.
        probe = lookahead.Probe(rows[window][0], schema.together, candidate)
        prefixes = [] if order.without else [job.score(state, prefix) for prefix in probe.tables()]
        scored = {surface: job.score(state, table) for surface, (table, _) in rows.items()}
        job.run()

        predictions = {surface: step.prediction().take(rows[surface][1]) for surface, step in scored.items()}
        if not order.without:
            probe.check(predictions[window], [step.prediction() for step in prefixes])
            score = scorer(state, candidate, schema, runner, data.manifest.rows)
            if order.probed_down_to is not None:
                probe.search_deeply(predictions[window], score, order.probed_down_to)
            elif window == "valid" and not pins.is_shipped(candidate):
                probe.search(predictions[window], score)

        report = fitted.report if fitted else fit.report()
        for place in filter(None, (order.keep_state, task.for_later)):
            write_atomic(place, untrusted.read_bytes(state, runner.seeds * job.limits.memory))
        if task.for_later:
            State(task.for_later, report).complete()
        return Fitted(predictions, report.curve, report.findings, report.shared)
