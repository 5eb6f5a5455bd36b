"""Wall-clock time and peak memory."""

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import psutil

Row = tuple[str, str, str]
"""The work, what was measured, and the target."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def meter(work: Callable[[], object], *, own_memory: bool = False) -> Cost:
    """Memory is the peak over our child processes together, with shared pages counted once."""
    me, peak = psutil.Process(), 0

    def timed() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(timed)
        while wait([running], 0.2).not_done or not peak:
            with contextlib.suppress(psutil.Error):
                tree = [me] * own_memory + me.children(recursive=True)
                peak = max(peak, sum(process.memory_full_info().pss for process in tree), 1)
    return Cost(running.result(), peak / 1e9)


def fastest(work: Callable[[], object], repeats: int) -> Cost:
    return min((meter(work, own_memory=True) for _ in range(repeats)), key=lambda cost: cost.seconds)
