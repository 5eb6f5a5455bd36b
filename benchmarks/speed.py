"""Today's speed as a share of that of Assay 0.2.0, and how a quick run grows with the log."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import released
from benchmarks.meter import Cost, Row
from frozen.data.presets.simulators.kuairand import Size, simulate
from frozen.files import read_yaml
from frozen.paths import CODE

REAL_LOG = "kuairand-pure-14d"
WITHOUT_THE_FM = """

def official_fm(source, windows, *_):
    "Popularity in the FM's place. Assay 0.2.0 gives a dataset and a window, and today's a queue and several."
    data, windows = (source, [windows]) if isinstance(windows, str) else (source.data, windows)
    found = {}
    for window in (*windows, *["test"] * ("valid" in windows)):
        found |= popularity(data, window)
    return {name: type(each)(np.repeat(each.seeds, 5, axis=0)) for name, each in found.items()}
"""


def default_run(code: Path) -> Cost:
    return released.default_run(code, REAL_LOG)[1]


def pure_run(code: Path) -> Cost:
    return released.default_run(code, "simulated-pure")[1]


def export(code: Path) -> Cost:
    home, _ = released.default_run(code, "simulated-shop")
    return released.python(home, *released.ASSAY, "export", "--out", "model")


def large_stages(code: Path) -> Cost:
    """The starting FM through every stage but the baseline, each started by hand, to its submission."""
    home = _without_the_fm(released.workspace(code, "simulated-1k", finalize={"submit": True}))
    costs = {}
    for stage in read_yaml(home / "dvc.yaml")["stages"]:
        costs[stage] = released.python(home, "-m", f"stages.{stage}")
        print(stage, costs[stage], file=sys.stderr)
    del costs["baseline"]
    return Cost(sum(each.seconds for each in costs.values()), max(each.gigabytes for each in costs.values()))


WORKS: dict[str, tuple[str, Callable[[Path], Cost], float, float | None]] = {
    "speed-run": ("A default run on the 14-day log", default_run, 0.6, 1.5),
    "speed-pure": ("A default run on `simulated-pure`", pure_run, 0.3, 3),
    "speed-export": ("`export` of a run on `simulated-shop`", export, 0.2, None),
    "speed-1k": ("`simulated-1k`, every stage but the baseline", large_stages, 0.4, 6),
}
"""Each work's name, how it is measured, and its targets for the share of the time and for gigabytes."""


def beside(work: str) -> Iterator[Row]:
    name, measure, share, gigabytes = WORKS[work]
    before, now = measure(released.release()), measure(CODE)
    ratio = now.seconds / before.seconds
    time = f"{ratio:.2f}{' (missed)' * (ratio > share)}: {now.seconds:,.1f} s against {before.seconds:,.1f} s"
    memory = f"{now.gigabytes:.2f} GB{' (missed)' * (now.gigabytes > (gigabytes or now.gigabytes))}"
    target = f"{share}" + f", {gigabytes} GB" * bool(gigabytes)
    yield name, f"{time}; {memory} against {before.gigabytes:.2f} GB", target


def growth() -> Iterator[Row]:
    small, large = quick_run(3_000_000), quick_run(30_000_000)
    measured = f"{large.seconds / small.seconds:.1f}x the time: {large}, against {small}"
    yield "`--effort quick` without the FM, on 30M simulated rows against 3M", measured, "12x, 12 GB"


def quick_run(rows: int) -> Cost:
    log = released.scratch() / f"log-{rows}"
    simulate(log, Size(rows // 100, rows // 200, (rows * 8 // 10, rows // 10, rows // 10), 1000), seed=0)
    home = released.workspace(CODE, str(log), runner={"memory_budget_gb": 12})
    return released.python(_without_the_fm(home), *released.ASSAY, "run", "--effort", "quick")


def _without_the_fm(home: Path) -> Path:
    """Return the workspace, with popularity in the FM's place. It would take most of the time."""
    [file] = home.glob("frozen/*/baselines.py")
    file.write_text(file.read_text() + WITHOUT_THE_FM)
    released.python(home, *released.ASSAY, "pin")
    return home
