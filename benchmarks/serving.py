"""An exported model of the 14-day log, on one core."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import assay
from benchmarks import released
from benchmarks.meter import Row
from benchmarks.speed import REAL_LOG
from frozen.data.presets.presets import resolve
from frozen.paths import CODE

LIST_ROWS, LISTS = 50, 300
MILLION = 1_000_000


def serving() -> Iterator[Row]:
    home, _ = released.default_run(CODE, REAL_LOG)
    whole, single = (_time(export(home, *flags)) for flags in ((), ("--single",)))
    yield row("`score` on a list of 50, the default portfolio", whole["list"], 20, "ms")
    yield row("`score` on a list of 50, with `--single`", single["list"], 5, "ms")
    for name, found in (("the default portfolio", whole), ("`--single`", single)):
        if not found["torch"]:
            yield row(f"`assay.load`, {name}, with no torch member", found["load"], 2, "s")
    yield from million_rows(released.default_run(released.release(), REAL_LOG)[0])


def million_rows(old: Path) -> Iterator[Row]:
    """Time 0.2.0's `predict` on a million rows, and then the same portfolio under today's code."""
    file = released.scratch() / "million.csv"
    _rows(MILLION).to_csv(file, index=False)
    with on_one_core():
        before = released.python(old, *released.ASSAY, "predict", file, "-o", old / "scores.csv").seconds

    subprocess.run(
        [Path(sys.executable).with_name("assay"), "upgrade"], cwd=old, check=True, stdout=sys.stderr
    )
    now = _time(export(old, "--refit"), file)
    yield row(
        "Load, read and `score` a million rows, against `predict` at 0.2.0",
        now["load"] + now["file"],
        before,
        "s",
    )


def row(work: str, measured: float, target: float, unit: str) -> Row:
    remark = " (missed)" if measured > target else ""
    return work, f"{measured:.1f} {unit}{remark}", f"{target:.3g} {unit}"


def export(home: Path, *flags: str) -> Path:
    out = home / f"export{''.join(flags)}"
    released.python(home, *released.ASSAY, "export", "-o", out, *flags)
    return out


def _time(folder: Path, *file: Path) -> dict[str, float]:
    """Return the export's timings, taken in a new process so that loading pays for its imports."""
    command = [sys.executable, "-c", TIMER, str(folder), *map(str, file)]
    with on_one_core():
        printed = subprocess.run(command, cwd=CODE, check=True, stdout=subprocess.PIPE).stdout
    found: dict[str, float] = json.loads(printed)
    return found


TIMER = """
import json, sys, time
began = time.perf_counter()
import assay
model = assay.load(sys.argv[1])
found = {"load": time.perf_counter() - began, "torch": "torch" in sys.modules}
from benchmarks import serving
print(json.dumps(found | serving.timings(model, sys.argv[2:])))
"""


def timings(model: assay.Model, files: list[str]) -> dict[str, float]:
    """Return the seconds for a file, or else the median milliseconds for one user's list at one moment."""
    if files:
        began = time.perf_counter()
        model.score(pd.read_csv(files[0]))
        return {"file": time.perf_counter() - began}

    spec, rows, seconds = resolve(REAL_LOG, CODE), _rows(LIST_ROWS * LISTS), []
    for start in range(0, len(rows), LIST_ROWS):
        shown = rows.iloc[start : start + LIST_ROWS]
        shown = shown.assign(**{key: shown[key].iloc[0] for key in spec.key_columns() if key != spec.item})
        began = time.perf_counter()
        model.score(shown)
        seconds.append(time.perf_counter() - began)
    return {"list": 1000 * float(np.median(seconds))}


def _rows(count: int) -> pd.DataFrame:
    """Return rows drawn from the test window, with times moved by up to a second so that few are alike."""
    spec, rng = resolve(REAL_LOG, CODE), np.random.default_rng(0)
    log = pd.concat(map(pd.read_csv, spec.log))
    rows = log.nlargest(len(log) // 6, spec.time)[spec.shown()].sample(count, replace=True, random_state=rng)
    return rows.assign(**{spec.time: rows[spec.time] + rng.integers(1000, size=count)})


@contextmanager
def on_one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
