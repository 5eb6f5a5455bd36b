"""Where jobs run: in threads of this process that each watch a worker, or on a Dask cluster."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

import psutil
from filelock import FileLock, Timeout

from frozen import forkserver
from frozen.errors import AssayError

T = TypeVar("T")
LARGE_LOG_ROWS = 1_000_000
BYTES_A_ROW = 1100
"""What a job of the library's takes, at most."""
WITHOUT_WORKERS_S = 30.0


class Pool(Protocol):
    cores: int

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]: ...

    def result(self, future: Future[T]) -> T: ...


@contextmanager
def open_cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise AssayError('runner.scheduler needs Dask: pip install ".[dask]"') from None
    except (OSError, ValueError) as error:
        raise AssayError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield _Cluster(client, address)


def default_jobs(log_rows: int) -> int:
    """Return how many jobs run at once: at least four, so that the windows end together, if memory allows."""
    if log_rows < LARGE_LOG_ROWS:
        return max(4, _cores())
    return max(2, min(_cores(), psutil.virtual_memory().total // 2 // (BYTES_A_ROW * log_rows)))


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self._threads, self._jobs = ThreadPoolExecutor(jobs), jobs
        self.cores = min(jobs, _cores())

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._threads.submit(self._in_a_slot, job, *arguments)

    def result(self, future: Future[T]) -> T:
        return future.result()

    def _in_a_slot(self, job: Callable[..., T], *arguments: Any) -> T:
        """Run the job once a slot is free. All of a run's experiments share the slots, and so the memory."""
        folder = os.environ.get(forkserver.VARIABLE)
        if not folder:
            return job(*arguments)

        while True:
            for slot in range(self._jobs):
                try:
                    lock = FileLock(Path(folder, f"slot-{slot}")).acquire(timeout=0)
                except Timeout:
                    continue
                with lock:
                    return job(*arguments)
            time.sleep(0.05)


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._executor = client.get_executor(pure=False)
        self.cores = self._wait_for_workers()

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        with self._watching_the_scheduler():
            future: Future[T] = self._executor.submit(job, *arguments)
        return future

    def result(self, future: Future[T]) -> T:
        from distributed import KilledWorker

        while wait([future], timeout=1).not_done:
            self._wait_for_workers()
        try:
            return future.result()
        except CancelledError:  # as every job is when the connection ends
            raise self._lost_scheduler() from None
        except KilledWorker:
            raise AssayError(
                "a job lost its Dask worker several times: do the workers have enough memory?"
            ) from None

    def _wait_for_workers(self) -> int:
        """Wait until the scheduler has workers, and return how many threads they have."""
        deadline = time.monotonic() + WITHOUT_WORKERS_S
        while time.monotonic() < deadline:
            with self._watching_the_scheduler():
                threads = int(sum(self._client.nthreads().values()))
            if threads:
                return threads
            time.sleep(0.1)
        raise AssayError(
            f"the Dask scheduler at {self._address} has had no workers for {WITHOUT_WORKERS_S:g} s. Start "
            "one with `dask worker`, or take runner.scheduler out of params.yaml, and repeat the command"
        )

    @contextmanager
    def _watching_the_scheduler(self) -> Iterator[None]:
        """Dask raises errors of many classes, plain Exception among them, once its scheduler is gone."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise self._lost_scheduler() from None
            raise

    def _lost_scheduler(self) -> AssayError:
        return AssayError(
            f"the connection to the Dask scheduler at {self._address} was lost. Start the scheduler again, "
            "or take runner.scheduler out of params.yaml, and repeat the command"
        )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
