"""`make bench`, or `make bench ONLY="metrics fm"`: print each figure beside its target."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from agent.present import markdown
from benchmarks import discovery, effort, fresh, kernels, pipeline, scanning, serving, speed, worlds
from benchmarks.meter import Row

BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    "metrics": kernels.metrics,
    "bootstrap": kernels.bootstrap,
    "fm": kernels.official_fm,
    "discovery": lambda: chain(
        discovery.on_worlds([*worlds.OPEN, *worlds.SEALED]),
        discovery.on_habits(),
        discovery.on_real_logs(),
        scanning.scans(),
    ),
    "effort": effort.effort,
    "overhead": pipeline.overhead,
    "scaling": pipeline.scaling,
    "gpu": pipeline.gpu,
    "pure-freeze": lambda: pipeline.freeze("simulated-pure", "10 s"),
    "capped-freeze": pipeline.capped_freeze,
    "1k-freeze": lambda: pipeline.freeze("simulated-1k", "90 s, 4 GB"),
    **{work: partial(speed.beside, work) for work in speed.WORKS},
    "growth": speed.growth,
    "serving": serving.serving,
    "fresh": fresh.fresh,
}

PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    "open-worlds": lambda: discovery.on_worlds([*worlds.OPEN]),
    "habits": discovery.on_habits,
    "real-logs": discovery.on_real_logs,
    "scan": scanning.scans,
}
"""The parts of `discovery`, for use while the scan is being changed."""

choices = BENCHMARKS | PARTS
wanted = sys.argv[1:] or list(BENCHMARKS)
unknown = set(wanted) - choices.keys()
if unknown:
    sys.exit(f"No benchmark is named {min(unknown)}. Choose from: {' '.join(choices)}")

print(markdown.table(("Work", "Measured", "Target"), []))
for name in wanted:
    for row in choices[name]():
        print(f"| {' | '.join(row)} |", flush=True)
