"""What each `--effort` buys on simulated logs, beside a random search that costs as much as `standard`."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from agent import library, workspace
from agent.record.ledger import Ledger
from benchmarks import habit_worlds
from benchmarks.meter import Row
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.files import dump_yaml, read_yaml, write_json
from frozen.finalize import submission
from frozen.scoring.metrics import Lists

REDRAWS = 200
RECORD = Path("runs/effort.json")
"""The manual's table is made from its copy in runs/published/."""
TREES: dict[str, list[Any]] = {"leaves": [4, 8, 16, 32], "trees": [50, 100, 300]}
SPACE: dict[str, dict[str, list[Any]]] = {
    "fm": {"loss": ["bce", "bpr", "lambdarank"], "dim": [4, 8, 16], "l2": [10.0, 50.0, 200.0]},
    "deepfm": {"cross_layers": [0, 2], "length": [3, 6, 12]},
    "linear": {"loss": ["pointwise", "pairwise"], "cross_sd": [0.1, 0.25, 0.5]},
    "gbdt": {"loss": ["lambdarank", "binary"]} | TREES,
    "stack": TREES,
    "ease": {"ridge": [10, 50, 250]},
    "additive": {"finds": [3, 10, 20]},
    "forest": TREES,
    "blend": {"finds": [3, 10, 20], "share": [0.2, 0.35, 0.6], **TREES},
}


def effort() -> Iterator[Row]:
    found = {}
    for world in habit_worlds.SEALED:
        found[world] = _on(world)
        for name, figures in found[world].items():
            yield f"{name} on `{world}` (simulated)", json.dumps(figures), ""
    write_json(RECORD, found)


def _on(world: str) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        spec, logits = habit_worlds.write(habit_worlds.SEALED[world], folder / "log")
        freeze(load_spec(spec), folder / "frozen")
        data = Dataset(folder / "frozen")

        runs = {name: _run(spec, folder / name, effort=name) for name in ("quick", "standard", "thorough")}
        hours = sum(each.seconds for each in runs["standard"].experiments) / 3600
        runs["random search"] = _run(spec, folder / "random", _random_moves(), patience=20, max_hours=hours)
        return {name: _figures(ledger, data, logits) for name, ledger in runs.items()}


def _random_moves() -> list[dict[str, Any]]:
    """Return moves whose expected gains fall so steeply that the playbook keeps their order."""
    rng, moves = np.random.default_rng(0), []
    for number, model in enumerate(map(str, rng.choice(list(SPACE), 20))):
        params = {name: values[rng.integers(len(values))] for name, values in SPACE[model].items()}
        words = dict.fromkeys(("name", "hypothesis", "mechanism"), f"draw-{number}")
        moves.append(words | {"model": model, "params": params, "gain": 0.01 / 20**number, "cost": 1})
    return moves


def _run(spec: Path, home: Path, moves: list[dict[str, Any]] | None = None, **search: object) -> Ledger:
    workspace.create(home)
    with (home / "params.yaml").open("a") as params:
        params.write(dump_yaml({"search": search}))
    if moves:
        file = home / "agent/library/models.yaml"
        file.write_text(dump_yaml(read_yaml(library.FOLDER / file.name) | {"moves": moves}))

    command = [str(Path(sys.executable).with_name("assay")), "run", f"--dataset={spec}", "--name=run"]
    subprocess.run(command, cwd=home, check=True, stdout=sys.stderr)
    return Ledger(home / "runs/run")


def _figures(ledger: Ledger, data: Dataset, logits: np.ndarray) -> dict[str, float]:
    """Return the run's cost, and its mean test primary with the labels drawn afresh from the true chances."""
    assert ledger.finish and ledger.finish.final.resources
    scores, test = submission.read(ledger.folder / "submission.csv", data, "test"), data.truth("test")
    rng, chance = np.random.default_rng(0), expit(logits[-len(scores) :][test.row_id])
    redrawn = (Lists(test.user, rng.random(len(chance)) < chance, test.group) for _ in range(REDRAWS))
    return {
        "experiments": len(ledger.experiments),
        "cpu_seconds": round(ledger.finish.final.resources.cpu_seconds),
        "score": round(float(np.mean([lists.evaluate(scores).primary for lists in redrawn])), 4),
    }
