"""Where jobs run: in threads of this process that each watch a worker, or on a Dask cluster."""

import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from frozen import forkserver, paths
from frozen.errors import AssayError

T = TypeVar("T")
POLL_S = 0.02
WITHOUT_WORKERS_S = 30.0


class Pool(Protocol):
    cores: int

    def submit(self, job: Callable[..., T], *arguments: Any, memory: float = 0) -> Future[T]: ...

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


class LocalPool:
    """Slots that each stand for a core and an equal share of the memory. A large job takes several.

    They are locks on files, so all of a workspace's experiments share them.
    """

    def __init__(self, jobs: int | None, memory: float) -> None:
        self._slots = jobs or _cores()
        self._threads, self._slot_memory = ThreadPoolExecutor(self._slots), memory / self._slots
        self._folder = Path(os.environ.get(forkserver.VARIABLE) or paths.home() / ".assay/slots")
        self.cores = min(self._slots, _cores())

    def submit(self, job: Callable[..., T], *arguments: Any, memory: float = 0) -> Future[T]:
        needed = min(max(math.ceil(memory / self._slot_memory), 1), self._slots)
        return self._threads.submit(self._in_slots, needed, job, *arguments)

    def result(self, future: Future[T]) -> T:
        return future.result()

    def _in_slots(self, needed: int, job: Callable[..., T], *arguments: Any) -> T:
        self._folder.mkdir(parents=True, exist_ok=True)
        free: list[BaseFileLock] = [FileLock(self._folder / f"slot-{slot}") for slot in range(self._slots)]
        with ExitStack() as held:
            # One job at a time gathers its slots, so that two never wait for each other's.
            with FileLock(self._folder / "gathering").acquire(poll_interval=POLL_S):
                while not _take(free, held, until=self._slots - needed):
                    time.sleep(POLL_S)
            return job(*arguments)


def _take(free: list[BaseFileLock], held: ExitStack, until: int) -> bool:
    """Move what locks can be had from `free` to `held`, and return whether only `until` are left."""
    for lock in list(free):
        with suppress(Timeout):
            if len(free) > until:
                held.enter_context(lock.acquire(timeout=0))
                free.remove(lock)
    return len(free) == until


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._executor = client.get_executor(pure=False)
        self.cores = self._wait_for_workers()

    def submit(self, job: Callable[..., T], *arguments: Any, memory: float = 0) -> Future[T]:
        """A worker runs a job in each of its threads, so it is started with as many as its memory allows."""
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
