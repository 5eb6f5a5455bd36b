"""Wall-clock time and peak memory."""

import contextlib
import ctypes
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import psutil

PR_SET_CHILD_SUBREAPER = 36

Row = tuple[str, str, str]
"""The work, what was measured, and the target."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def meter(work: Callable[[], object], *, own_memory: bool = False) -> Cost:
    """Return the work's cost. Memory is the peak over our child processes, with shared pages counted once."""
    # Adopt orphans, such as fork servers, so that they count.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    me = psutil.Process()
    peak = 0

    began = time.perf_counter()

    def timed() -> float:
        work()
        return time.perf_counter() - began

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(timed)
        while wait([running], 0.2 if time.perf_counter() < began + 20 else 1).not_done or not peak:
            with contextlib.suppress(psutil.Error):
                tree = me.children(recursive=True)
                if own_memory:
                    tree.append(me)
                living = [process for process in tree if process.status() != psutil.STATUS_ZOMBIE]
                used = sum(process.memory_full_info().pss for process in living)
                peak = max(peak, used, 1)  # at least 1, so that the loop ends even with nothing to measure
    return Cost(running.result(), peak / 1e9)


def fastest(work: Callable[[], object], repeats: int) -> Cost:
    """Return the cost of the quickest of several tries, in this process."""
    costs = [meter(work, own_memory=True) for _ in range(repeats)]
    return min(costs, key=lambda cost: cost.seconds)
