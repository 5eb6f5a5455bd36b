"""Start a worker, hold it to its limits, and leave nothing of it alive."""

import contextlib
import os
import signal
import site
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Self

import psutil

from frozen import forkserver
from frozen.params import Runner
from frozen.refusal import Refused, Verdict
from frozen.runner import jail

FLAGS = "-sPB"
"""Isolated as with -I, which would also ignore PYTHONHASHSEED and so let the order of sets vary."""
BASE_SECONDS, SECONDS_A_ROW = 300, 5e-4
BASE_GIGABYTES, GIGABYTES_A_ROW = 3, 1e-6
MAX_OUTPUT_BYTES = 2 << 20
MAX_THREADS = 256
MAX_FILES = 1000


@dataclass(frozen=True)
class JobLimits:
    seconds: float
    memory: int
    threads: int
    processes: int = 1

    @classmethod
    def of(cls, runner: Runner, log_rows: int) -> Self:
        """Return the runner's limits, or else defaults that grow with the log."""
        seconds = runner.timeout_s or BASE_SECONDS + SECONDS_A_ROW * log_rows
        gigabytes = runner.memory_gb or BASE_GIGABYTES + GIGABYTES_A_ROW * log_rows
        return cls(seconds, int(gigabytes * 2**30), runner.threads)


class _Cold:
    """A worker that was started afresh, with the methods of a forked one."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self.pid = process.pid

    def wait(self, seconds: float | None = None) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode

    def close(self) -> None:
        """It holds nothing open."""


def supervise(job_file: Path, libraries: list[str], output: Path, scratch: Path, limits: JobLimits) -> int:
    """Run the worker, and return its exit code. Raise `Refused` if it broke a limit."""
    worker = _start(job_file, libraries, output)
    deadline = time.monotonic() + limits.seconds
    seen: set[psutil.Process] = set()
    pauses = chain([0.1] * 10, repeat(0.3))  # each look costs a scan of all processes
    try:
        while True:
            exit_code = worker.wait(next(pauses))
            _check_output(output)

            if exit_code is not None:
                _check_scratch(scratch, [], limits)
                _check_none_left(seen)
                return exit_code
            if time.monotonic() > deadline:
                raise Refused(Verdict.INVALID, f"timed out after {limits.seconds:.0f} s", retry=True)

            with contextlib.suppress(psutil.Error):
                tree = psutil.Process(worker.pid).children(recursive=True)
                seen.update(tree)
                _check_processes(tree, limits)
                _check_scratch(scratch, tree, limits)
    finally:
        _kill(worker, seen)


def attend(job_file: Path) -> int:
    """Run the worker on this process's own streams, and return its exit code. A person is its watchdog."""
    command = [sys.executable, f"{FLAGS}u", str(Path(__file__).with_name("worker.py")), str(job_file)]
    return subprocess.run(command, env=bare_environment(), cwd=job_file.parent).returncode


def bare_environment() -> dict[str, str]:
    """Return the environment for a Python that runs blocks, with none of the user's variables."""
    # Libraries must start no thread pool before the fork. Blocks get theirs from ctx.threads.
    environment = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    environment |= {"PYTHONHASHSEED": "0", "USER": "worker", "TORCHINDUCTOR_CACHE_DIR": "."}
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        environment["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]

    # What `pip install --user` or PYTHONPATH made available to Assay must be there for the blocks too.
    elsewhere = [path for path in jail.package_folders() if path not in site.getsitepackages()]
    return environment | ({"PYTHONPATH": os.pathsep.join(elsewhere)} if elsewhere else {})


def out_of_memory(limits: JobLimits) -> Refused:
    """Return the refusal for a worker that went over the memory limit."""
    gigabytes = limits.memory / 2**30
    return Refused(Verdict.INVALID, f"went over the memory limit of {gigabytes:.1f} GB", retry=True)


def _start(job_file: Path, libraries: list[str], output: Path) -> forkserver.Child | _Cold:
    arguments, environment = [str(Path(__file__).with_name("worker.py")), str(job_file)], bare_environment()
    imports, cwd = ["frozen.runner.steps", "frozen.runner.jail", *libraries], str(job_file.parent)

    with output.open("ab") as log, Path(os.devnull).open("rb") as nothing:
        streams = (nothing.fileno(), log.fileno(), log.fileno())
        child = forkserver.start(
            os.environ.get(forkserver.VARIABLE), imports, arguments, environment, streams, cwd, [FLAGS]
        )
        command = [sys.executable, FLAGS, *arguments]
        return child or _Cold(
            subprocess.Popen(
                command,
                env=environment,
                cwd=cwd,
                stdin=nothing,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        )


def _kill(worker: forkserver.Child | _Cold, seen: set[psutil.Process]) -> None:
    with contextlib.suppress(OSError):
        os.killpg(worker.pid, signal.SIGKILL)
    # One by one as well, because an unconfined process can leave the group.
    for process in seen:
        with contextlib.suppress(psutil.Error):
            process.kill()
    worker.wait()
    worker.close()


def _check_none_left(seen: set[psutil.Process]) -> None:
    if any(_alive(process) for process in seen):
        raise Refused(Verdict.INVALID, "it left a process running; blocks may not start processes")


def _alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _check_processes(tree: list[psutil.Process], limits: JobLimits) -> None:
    if len(tree) > limits.processes:
        raise Refused(Verdict.INVALID, "it started a process; blocks may not start processes")
    for step in tree:
        if step.memory_info().rss > limits.memory:
            raise out_of_memory(limits)
        if step.num_threads() > MAX_THREADS + 4 * limits.threads:
            raise Refused(Verdict.INVALID, "it started too many threads; use ctx.threads")


def _check_output(output: Path) -> None:
    if output.stat().st_size > MAX_OUTPUT_BYTES:
        raise Refused(Verdict.INVALID, f"it printed more than {MAX_OUTPUT_BYTES >> 20} MB of output")


def _check_scratch(scratch: Path, steps: list[psutil.Process], limits: JobLimits) -> None:
    sizes = [size for step in steps for size in _unlinked_sizes(step)]
    with contextlib.suppress(FileNotFoundError):
        for path in islice(scratch.rglob("*"), MAX_FILES + 1):
            sizes.append(path.lstat().st_size)
    if sum(sizes) > limits.memory or len(sizes) > MAX_FILES:
        raise Refused(Verdict.INVALID, "it wrote too much to its scratch folder")


def _unlinked_sizes(step: psutil.Process) -> Iterator[int]:
    """Yield the sizes of open files that have no name, which still take room on the disk."""
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{step.pid}/fd").iterdir():
            file = descriptor.stat()
            if file.st_nlink == 0:
                yield file.st_size
