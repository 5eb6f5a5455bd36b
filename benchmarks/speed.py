"""Today's speed as a share of that of Assay 0.1.0."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import released
from benchmarks.meter import Cost, Row
from frozen.files import read_yaml
from frozen.paths import CODE

REAL_LOG = "kuairand-pure-14d"
STAND_IN = """
import importlib, numpy, runpy, sys
baselines = importlib.import_module(sys.argv[1])
def stand_in(data, window):
    found = baselines.popularity(data, window)
    found |= baselines.popularity(data, "test") if window == "valid" else {}
    return {name: type(each)(numpy.repeat(each.seeds, 5, axis=0)) for name, each in found.items()}
def on_windows(queue, windows):
    return {name: each for window in windows for name, each in stand_in(queue.data, window).items()}
baselines.official_fm = on_windows if hasattr(baselines, "Queue") else stand_in
runpy.run_module("stages.baseline", run_name="__main__")
"""
"""The baseline stage with popularity in the FM's place. It is not timed, so it need not be slow."""


def default_run(code: Path) -> Cost:
    return released.default_run(code, REAL_LOG)[1]


def overhead(code: Path) -> Cost:
    """Each version's own benchmark of one experiment in which training takes no time."""
    command = [sys.executable, "-m", "benchmarks", "overhead"]
    printed = subprocess.run(command, cwd=code, check=True, capture_output=True, text=True).stdout
    [(seconds, gigabytes)] = re.findall(r"([\d.]+) s, ([\d.]+) GB", printed)
    return Cost(float(seconds), float(gigabytes))


def pure_run(code: Path) -> Cost:
    """A whole run that may make ten experiments. It ends sooner if the playbook has no move left."""
    home = released.workspace(code, "simulated-pure", search={"min_experiments": 10, "max_experiments": 10})
    return released.python(home, *released.ASSAY, "run")


def large_stages(code: Path) -> Cost:
    """The starting FM through every stage, each started by hand, to its submission."""
    home = released.workspace(code, "simulated-1k", finalize={"submit": True})
    module = "frozen.baselines.baselines" if code == CODE else "frozen.scoring.baselines"
    costs = []
    for stage in read_yaml(home / "dvc.yaml")["stages"]:
        if stage == "baseline":
            released.python(home, "-c", STAND_IN, module)
        else:
            costs.append(released.python(home, "-m", f"stages.{stage}"))
            print(stage, costs[-1], file=sys.stderr)
    return Cost(sum(each.seconds for each in costs), max(each.gigabytes for each in costs))


WORKS: dict[str, tuple[str, Callable[[Path], Cost], float, float | None]] = {
    "speed-run": ("A default run on the 14-day log", default_run, 0.7, None),
    "speed-overhead": ("One trivial experiment", overhead, 0.5, None),
    "speed-pure": ("Up to ten experiments on `simulated-pure`", pure_run, 0.6, 5),
    "speed-1k": ("`simulated-1k`, every stage but the baseline", large_stages, 0.7, None),
}
"""Each work's name, how it is measured, and its targets for the share of the time and for gigabytes."""


def beside(work: str) -> Iterator[Row]:
    measure = WORKS[work][1]
    yield row(work, measure(released.release()), measure(CODE))


def row(work: str, before: Cost, now: Cost) -> Row:
    name, _, share, gigabytes = WORKS[work]
    ratio = now.seconds / before.seconds
    time = f"{ratio:.2f}{' (missed)' * (ratio > share)}: {now.seconds:,.1f} s against {before.seconds:,.1f} s"
    memory = f"{now.gigabytes:.2f} GB{' (missed)' * (now.gigabytes > (gigabytes or now.gigabytes))}"
    return (
        name,
        f"{time}; {memory} against {before.gigabytes:.2f} GB",
        f"{share}" + f", {gigabytes} GB" * bool(gigabytes),
    )
