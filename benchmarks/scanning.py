"""What one scan costs on one core, as a simulated log grows longer or wider."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.meter import Cost, Row, meter
from frozen import kit
from frozen.contracts import Column, Schema

SHOWN = 8


def scans() -> Iterator[Row]:
    small, tenfold = _in_fresh_process(40_000, 12), _in_fresh_process(400_000, 12)
    yield "One scan, 40,000 rows of 12 columns", str(small), "10 s"
    yield "One scan, 1,400,000 rows of 12 columns", str(_in_fresh_process(1_400_000, 12)), "60 s"
    yield "One scan, 40,000 rows of 200 columns", str(_in_fresh_process(40_000, 200)), "120 s"

    time, memory = tenfold.seconds / small.seconds, tenfold.gigabytes / small.gigabytes
    yield "Ten times the rows, from 40,000", f"{time:.1f} times the time, {memory:.1f} times the memory", "12"


def _in_fresh_process(rows: int, columns: int) -> Cost:
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, rows, columns).result()


def _measure(rows: int, columns: int) -> Cost:
    log, schema = _simulate(rows, columns)

    def scan() -> None:
        used = {name for find in kit.scan(log, schema)["finds"] for name in find["columns"]}
        if not used >= {"n0", "n1", "n2", "n3", "c0", "c1"}:
            raise AssertionError(f"the scan missed a planted term, and used only {sorted(used)}")

    return meter(scan, own_memory=True)


def _simulate(rows: int, columns: int) -> tuple[pd.DataFrame, Schema]:
    """Return a log of numbers and categories, with a ratio, a gap and a match planted, and its schema."""
    rng = np.random.default_rng(0)
    request = np.arange(rows) // SHOWN
    time = np.sort(rng.integers(28 * 86_400_000, size=rows // SHOWN))[request]
    user = rng.integers(1, rows // 40, rows // SHOWN)[request]
    keys = {"user": user, "item": rng.integers(1, rows // 50, rows), "group": request + 1, "time": time}
    numbers = {f"n{at}": rng.lognormal(0, 0.6, rows) for at in range(columns // 2)}
    categories = {f"c{at}": rng.integers(1, 7, rows) for at in range(columns // 2)}
    log = pd.DataFrame(keys | {"day": time // 86_400_000} | numbers | categories)

    planted = np.tanh(2 * np.log(log.n0 / log.n1)) - np.tanh(abs(log.n2 - log.n3)) + 0.8 * (log.c0 == log.c1)
    schema = [Column(name, "number", "context") for name in numbers]
    schema += [Column(name, "category", "context") for name in categories]
    log["label"] = (rng.logistic(size=rows) < planted - 1).astype(np.int8)
    return log, Schema(tuple(schema), {})
