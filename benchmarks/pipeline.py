"""Whole stages and whole runs, on simulated logs in a temporary workspace."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from agent import workspace
from agent.library import adopt
from agent.research.dvc_lab import DvcLab, fork_servers
from benchmarks import released
from benchmarks.meter import Cost, Row, meter
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.data.presets.simulators.kuairand import Size, simulate
from frozen.files import dump_yaml, read_yaml
from frozen.params import Params, Runner, load_params
from frozen.paths import CODE, DATASET
from frozen.runner import machine
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

STAGES = tuple(read_yaml(CODE / "dvc.yaml")["stages"])
TRIVIAL = {
    "build_features": "from frozen.contracts import Features\ndef build_features(history, ctx):\n"
    "    rate = history.groupby('item')['label'].mean()\n"
    "    return Features({}, lambda rows: {'x': rows['item'].map(rate).fillna(0).to_numpy()})\n",
    "build_model": "def build_model(features, ctx):\n    return ctx.param('sign', 1)\n",
    "build_loss": "def build_loss(ctx):\n    return None\n",
    "train": "def train(model, loss, features, history, ctx):\n    return model\n",
    "infer": "def infer(model, x, ctx):\n    return x['x'] * model\n",
    "combine": "def combine(scores, ctx):\n    return scores[0]\n",
}


def overhead() -> Iterator[Row]:
    """Measure an experiment in which training takes no time."""
    with _workspace("simulated") as home, fork_servers() as servers:
        lab = DvcLab(home, lambda _: None, servers=servers)
        params = _settings("simulated")
        lab.prepare("simulated")

        first, second, third = (Candidate(blocks=TRIVIAL, params={"sign": sign}) for sign in (-1, 1, 2))
        lab.run("first", first, params.changed(model=first.params))

        # As in 0.1.0's benchmark, it is the third experiment that is timed.
        params = params.changed(judge=params.judge.changed(control=first.hash))
        lab.run("second", second, params.changed(model=second.params))

        cost = meter(lambda: lab.run("third", third, params.changed(model=third.params)))
        assert len(lab.judgement().against["control"].windows) == 4
    yield "One experiment with a trivial candidate", str(cost), "12 s"


def freeze(dataset: str, target: str) -> Iterator[Row]:
    """Measure the freeze stage."""
    with _workspace(dataset) as home:
        released.python(home, "-m", "stages.fetch")
        cost = released.python(home, "-m", "stages.freeze")
        yield f"`{dataset}`: freeze", str(cost), target


def capped_freeze() -> Iterator[Row]:
    """Measure the freeze of a log that is larger than the memory that DuckDB may use."""
    script = (
        "from pathlib import Path; from frozen.data.freeze.freeze import freeze;"
        "from frozen.data.presets.presets import resolve;"
        "freeze(resolve('simulated-1k', Path()), Path('out'), memory_mb=200)"
    )
    with _workspace("simulated-1k") as home:
        cost = released.python(home, "-c", script)
    size = sum(file.stat().st_size for file in (CODE / "data/simulated-1k").rglob("*.csv")) / 1e9
    yield "`simulated-1k`: freeze, with DuckDB held to 200 MB", str(cost), f"under the log's {size:.2f} GB"


def scaling() -> Iterator[Row]:
    """Measure how each stage's cost grows with ten times the rows."""
    for stage, small, large in zip(STAGES, _stage_costs(1), _stage_costs(10), strict=True):
        ratios = f"{large.seconds / small.seconds:.1f}x time, {large.gigabytes / small.gigabytes:.1f}x memory"
        yield f"45,000 to 450,000 rows: {stage}", f"{ratios} ({large})", "12x, 10x"


def gpu() -> Iterator[Row]:
    """Measure the library's networks on one core and on CUDA, in the sandbox."""
    if not machine.has_a_gpu():
        yield "Networks on CUDA", "not measured: this machine has no NVIDIA GPU", ""
        return
    with _workspace("simulated-pure") as home:
        for stage in ("fetch", "freeze"):
            released.python(home, "-m", f"stages.{stage}")
        data = Dataset(home / DATASET)
        with patch.dict(os.environ, ASSAY_HOME=str(home)):
            for model in ("fm", "deepfm"):
                measured = (_fit_on(device, adopt(model), data) for device in ("cpu", "cuda"))
                yield f"`{model}` on `simulated-pure`, three seeds in turn", "; ".join(measured), ""


def _fit_on(device: str, candidate: Candidate, data: Dataset) -> str:
    queue = Queue(data, Runner.model_validate({"device": device, "jobs": 1}))
    began = time.perf_counter()
    [fitted] = queue.fit([FitRequest(candidate, "valid", with_random_rows=False)])
    seconds = time.perf_counter() - began
    primary = data.lists("valid").evaluate(fitted.predictions["valid"].scores).primary
    return f"{device}: {seconds:.0f} s, primary {primary:.4f}"


def _stage_costs(factor: int) -> list[Cost]:
    """Return the cost of each stage on a log of `factor` times 45,000 rows."""
    with _workspace("log") as home:
        rows = (26_000 * factor, 9_000 * factor, 10_000 * factor)
        simulate(home / "log", Size(1_500 * factor, 600 * factor, rows, 8_000 * factor), seed=0)

        linear = adopt("linear")
        linear.write_blocks(home / "blocks")
        settings = {"dataset": "log", "model": linear.params, "finalize": {"submit": True}}
        (home / "params.yaml").write_text(dump_yaml(settings))
        return [released.python(home, "-m", f"stages.{stage}") for stage in STAGES]


@contextmanager
def _workspace(dataset: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        workspace.create(home)
        (home / "params.yaml").write_text(dump_yaml(_settings(dataset).written()))
        released.link_simulated(home, dataset)
        yield home


def _settings(dataset: str) -> Params:
    return load_params(CODE / "params.yaml").changed(dataset=dataset)
