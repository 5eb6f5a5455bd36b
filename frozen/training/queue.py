"""The one queue for every fit: candidates, baselines, ablations and exports share its job slots."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from frozen import paths, scratch
from frozen.data.dataset.dataset import Dataset
from frozen.guard import pins
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.training import executor
from frozen.training.executor import FitRequest, Fitted, Task
from frozen.training.fit_caches import ModelCache, SavedModels, ScanCache
from frozen.training.pools import LocalPool, Pool, default_jobs, open_cluster

T = TypeVar("T")
Item = TypeVar("Item")
SEEDS_APART_ROWS = 100_000
"""On a smaller log, a job for each seed costs more than it saves."""


class Queue:
    def __init__(self, data: Dataset, runner: Runner) -> None:
        self.data = data
        self.runner = runner
        self._local = LocalPool(runner.jobs or default_jobs(data.manifest.rows))

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        """Run a function in one of this machine's job slots. It must not wait for another job."""
        return self._local.submit(job, *arguments)

    def map(self, job: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
        """Submit a job for each item, and return their results."""
        futures = [self.submit(job, item) for item in items]
        return [future.result() for future in futures]

    def fit(self, requests: list[FitRequest], on_this_machine: bool = False) -> list[Fitted]:
        """Return a fit for each request, or raise the first refusal."""
        fits = []
        for result in self.try_fit(requests, on_this_machine):
            if isinstance(result, Refused):
                raise result
            fits.append(result)
        return fits

    def try_fit(self, requests: list[FitRequest], on_this_machine: bool = False) -> list[Fitted | Refused]:
        """Return a fit or a refusal for each request. They run on the Dask cluster, if there is one."""
        if not requests:
            return []
        (paths.home() / ".assay").mkdir(parents=True, exist_ok=True)
        with scratch.folder("seeds", paths.home() / ".assay") as folder, self._pool(on_this_machine) as pool:
            results = self._run(requests, pool, folder)

        scans = ScanCache(self.data, self.runner)
        for request, result in zip(requests, results, strict=True):
            if isinstance(result, Fitted):
                scans.put(request.candidate, request.window, result.shared, request.without)
        return results

    def _pool(self, on_this_machine: bool) -> AbstractContextManager[Pool]:
        if on_this_machine or self.runner.scheduler is None:
            return nullcontext(self._local)
        return open_cluster(self.runner.scheduler)

    def _run(self, requests: list[FitRequest], pool: Pool, folder: Path) -> list[Fitted | Refused]:
        manifest, models = self.data.manifest, ModelCache(self.data, self.runner)
        tasks = [self._task(request, models) for request in requests]
        has_spare_cores = pool.cores >= 2 * len(requests) and manifest.rows >= SEEDS_APART_ROWS
        seeds = range(self.runner.first_seed, self.runner.first_seed + self.runner.seeds)

        def history_rows(at: int) -> int:
            return manifest.windows[requests[at].window].history_rows

        # The longest history starts first, so that it does not run on alone.
        jobs: dict[int, Future[Fitted] | Refused] = {}
        by_seed: dict[int, list[Future[SavedModels]]] = {}
        for at in sorted(range(len(requests)), key=history_rows, reverse=True):
            request, task = requests[at], tasks[at]
            saved = None if request.without else models.find(request.candidate, request.window)
            if saved is None and has_spare_cores and _trains_each_seed(request):
                by_seed[at] = [
                    pool.submit(executor.fit_seed, task, seed, folder / f"{at}-{seed}") for seed in seeds
                ]
            else:
                jobs[at] = pool.submit(executor.fit_and_score, task, saved)

        for at, futures in by_seed.items():
            joined = executor.join_seeds([_result(pool, future) for future in futures])
            if isinstance(joined, Refused):
                jobs[at] = joined
            else:
                jobs[at] = pool.submit(executor.fit_and_score, tasks[at], joined)
        return [job if isinstance(job, Refused) else _result(pool, job) for _, job in sorted(jobs.items())]

    def _task(self, request: FitRequest, models: ModelCache) -> Task:
        shared = ScanCache(self.data, self.runner).get(request.candidate, request.window, request.without)
        for_later = None if request.without else models.place(request.candidate, request.window)
        return Task(request, shared, self.data.path.resolve(), self.runner, pins.digest(), for_later)


def _trains_each_seed(request: FitRequest) -> bool:
    """Return whether it is one of the library's networks. Its other models are fitted once for all seeds."""
    return trust_in(request.candidate).may_fit_seeds_apart and "torch" in request.candidate.blocks["train"]


def _result(pool: Pool, future: Future[T]) -> T | Refused:
    try:
        return pool.result(future)
    except Refused as refused:
        return refused
