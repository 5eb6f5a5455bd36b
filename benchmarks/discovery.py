"""Default runs on simulated worlds and real logs, beside their rivals. Every figure is validation's."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from agent import workspace
from agent.record.ledger import Ledger
from benchmarks import rivals, worlds
from benchmarks.meter import Row
from frozen.data.dataset import Dataset
from frozen.data.freeze import freeze
from frozen.data.spec import Spec, load_spec
from frozen.files import dump_yaml

REAL_LOGS = {
    "kuairand-pure-14d": 0.5572,
    "movietweetings": 0.7147,
    "grocery-reorder": 0.5471,
    "polis-climate": 0.8126,
}
"""The best of a prototype of the scan and of Assay 0.1.0."""
STAMPED_AT_THE_ACTION = {"polis-climate"}


def on_worlds(names: list[str]) -> Iterator[Row]:
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            spec = load_spec(worlds.write(name, Path(folder)))
            freeze(spec, Path(folder, "whole"))
            informed = rivals.informed(Dataset(Path(folder, "whole")))

            # Models may learn from any outcome in history, so theirs is a log without the answer.
            pd.read_parquet(spec.log[0]).drop(columns="planted").to_parquet(spec.log[0])
            scores, cost = _run(spec, Path(folder))

        figures = f"{_listed(scores | {'informed': informed})}; {cost}"
        share = (scores["default run"] - scores["FM"]) / (informed - scores["FM"])
        if name == "nothing":
            yield f"`{name}` (simulated)", figures, "no finding, and no loss"
        else:
            yield f"`{name}` (simulated)", f"{share:.0%} of the way: {figures}", "90%"


def on_real_logs(names: list[str]) -> Iterator[Row]:
    """Those of them that are in the folder named by ASSAY_DATA."""
    for name in names:
        file = Path(os.environ.get("ASSAY_DATA", "data"), name, "dataset.yaml")
        if not file.exists():
            yield f"`{name}`", f"not run: there is no {file}", ""
            continue

        spec = load_spec(file.resolve())
        if name in STAMPED_AT_THE_ACTION:
            spec = spec.model_copy(update={"time_is": "acted"})
        with tempfile.TemporaryDirectory() as folder:
            scores, cost = _run(spec, Path(folder))
        yield f"`{name}`", f"{_listed(scores)}; {cost}", f"{max(REAL_LOGS[name], scores['CatBoost']):.4f}"


def _run(spec: Spec, folder: Path) -> tuple[dict[str, float], str]:
    """Each model's primary, and what the run found and took."""
    home = folder / "workspace"
    workspace.create(home)
    (home / "dataset.yaml").write_text(dump_yaml(spec.model_dump(mode="json", exclude_unset=True)))
    command = [
        str(Path(sys.executable).with_name("assay")),
        "run",
        "--dataset",
        "dataset.yaml",
        "--name",
        "run",
    ]
    subprocess.run(command, cwd=home, check=True, stdout=sys.stderr)

    ledger = Ledger(home / "runs/run")
    assert ledger.finish
    final = ledger.finish.final
    freeze(spec, folder / "frozen")
    scores = {
        "FM": final.others["fm_mean"].valid["primary"],
        "trees": final.others["trees"].valid["primary"],
        "CatBoost": rivals.catboost(Dataset(folder / "frozen")),
        "no search": final.others["reference"].valid["primary"],
        "default run": final.final.valid["primary"],
    }
    return (
        scores,
        f"{len(final.findings)} findings, {len(ledger.experiments)} experiments, {ledger.seconds:.0f} s",
    )


def _listed(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {primary:.4f}" for name, primary in scores.items())
