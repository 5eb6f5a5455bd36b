"""The one queue for every fit: candidates, baselines, ablations and exports share its job slots."""

import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from frozen import paths, scratch
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.guard import pins
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.training import executor
from frozen.training.executor import FitRequest, Fitted, Task
from frozen.training.fit_caches import ModelCache, PartCache, SavedModels
from frozen.training.memory import MemoryBudget
from frozen.training.pools import LocalPool, Pool, open_cluster

T = TypeVar("T")
Item = TypeVar("Item")
SEEDS_APART_ROWS = 100_000
"""On a smaller log, a job for each seed costs more than it saves."""


class Queue:
    def __init__(self, data: Dataset, runner: Runner) -> None:
        self.data = data
        self.runner = runner
        self.budget = MemoryBudget.of(runner, data.manifest)
        self._local = LocalPool(runner.jobs, self.budget.here)
        self._models = ModelCache(data, runner)

    def submit(self, job: Callable[..., T], *arguments: Any, rows: int = 0) -> Future[T]:
        """Run a function here, once there is room for a fit on `rows`. It must not wait for another job."""
        return self._local.submit(job, *arguments, memory=self.budget.job_bytes(rows))

    def map(self, job: Callable[[Item], T], items: Iterable[Item], rows: int = 0) -> list[T]:
        """Submit a job for each item, and return their results."""
        futures = [self.submit(job, item, rows=rows) for item in items]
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
        results: dict[int, Fitted | Refused] = {}
        with scratch.folder("seeds", paths.home() / ".assay") as folder, self._pool(on_this_machine) as pool:
            while len(results) < len(requests):
                waiting = {at: self._task(each) for at, each in enumerate(requests) if at not in results}
                results |= self._run(self._independent(waiting), pool, folder)
        return [results[at] for at in range(len(requests))]

    def copy_validated(self, candidate: Candidate, target: Path) -> bool:
        """Copy the models that were fitted for validation, and return whether the cache still had them."""
        saved = self._models.find(self._models.place(candidate, "valid", None))
        if saved:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(saved.path, target)
        return saved is not None

    def _pool(self, on_this_machine: bool) -> AbstractContextManager[Pool]:
        if on_this_machine or self.runner.scheduler is None:
            return nullcontext(self._local)
        return open_cluster(self.runner.scheduler)

    def _task(self, request: FitRequest) -> Task:
        return Task(
            request=request,
            folder=self.data.path.resolve(),
            last_user=self.data.last_user,
            runner=self.runner,
            pinned=pins.digest(),
            for_later=None
            if request.fitted
            else self._models.place(request.candidate, request.window, request.without),
            parts=PartCache.of(request.window, request.without, self.data, self.runner),
            training_rows=self.budget.training_rows(self._history_rows(request)),
        )

    def _history_rows(self, request: FitRequest) -> int:
        return self.data.manifest.windows[request.window].history_rows

    def _independent(self, tasks: dict[int, Task]) -> dict[int, Task]:
        """Return the tasks that may start now. One that can reuse another's models or parts waits for it."""
        ready, being_made = {}, set[Path]()
        for at, task in tasks.items():
            parts = task.parts.lock_for(task.request.candidate)
            is_fitted = task.request.fitted or self._models.find(task.for_later)
            makes = set() if is_fitted else {task.for_later, parts}
            if being_made.isdisjoint(makes):
                ready[at] = task
                being_made.update(filter(None, makes))
        return ready

    def _run(self, tasks: dict[int, Task], pool: Pool, folder: Path) -> dict[int, Fitted | Refused]:
        has_spare_cores = pool.cores >= 2 * len(tasks) and self.data.manifest.rows >= SEEDS_APART_ROWS
        seeds = range(self.runner.first_seed, self.runner.first_seed + self.runner.seeds)

        def submit(job: Callable[..., T], task: Task, *arguments: Any) -> Future[T]:
            memory = self.budget.job_bytes(self._history_rows(task.request))
            return pool.submit(job, task, *arguments, memory=memory)

        # The longest fit starts first, so that it does not run on alone.
        found = {at: task.request.fitted or self._models.find(task.for_later) for at, task in tasks.items()}
        jobs: dict[int, Future[Fitted]] = {}
        by_seed: dict[int, list[Future[SavedModels]]] = {}
        for at in sorted(tasks, key=lambda at: (bool(found[at]), -self._history_rows(tasks[at].request))):
            task, saved = tasks[at], found[at]
            if saved is None and has_spare_cores and _trains_each_seed(task.request):
                by_seed[at] = [
                    submit(executor.fit_seed, task, seed, folder / f"{at}-{seed}") for seed in seeds
                ]
            else:
                jobs[at] = submit(executor.fit_and_score, task, saved)

        results: dict[int, Fitted | Refused] = {}
        for at, futures in by_seed.items():
            joined = executor.join_seeds([_result(pool, future) for future in futures])
            if isinstance(joined, Refused):
                results[at] = joined
            else:
                jobs[at] = submit(executor.fit_and_score, tasks[at], joined)
        return results | {at: _result(pool, job) for at, job in jobs.items()}


def _trains_each_seed(request: FitRequest) -> bool:
    """Return whether it is one of the library's networks. Its other models are fitted once for all seeds."""
    return trust_in(request.candidate).may_fit_seeds_apart and "torch" in request.candidate.blocks["train"]


def _result(pool: Pool, future: Future[T]) -> T | Refused:
    try:
        return pool.result(future)
    except Refused as refused:
        return refused
