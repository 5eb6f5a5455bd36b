"""Default runs on simulated worlds and real logs, beside their rivals. Every figure is validation's."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from agent import workspace
from agent.record.ledger import Ledger
from benchmarks import habit_worlds, rivals, worlds
from benchmarks.meter import Row
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import Spec, load_spec
from frozen.files import dump_yaml, write_json

REAL_LOGS = ("kuairand-pure-14d", "movietweetings", "grocery-reorder", "polis-climate")
STAMPED_AT_THE_ACTION = {"polis-climate"}
RECORD = Path("runs/discovery.json")
"""Each log's figures. The manual's tables are made from its copy in runs/published/."""
Figures = dict[str, float]


def on_worlds(names: list[str]) -> Iterator[Row]:
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            world = (worlds.OPEN | worlds.SEALED)[name]
            spec = load_spec(worlds.write(world, Path(folder), answer=True))
            freeze(spec, Path(folder, "whole"))
            informed = rivals.informed(Dataset(Path(folder, "whole")))

            # Models may learn from any outcome in history, so theirs is a log without the answer.
            worlds.write(world, Path(folder))
            figures = _run(spec, Path(folder)) | {"informed": informed}

        listed = _record(name, figures)
        if name == "nothing":
            yield f"`{name}` (simulated)", listed, "no finding, and no loss"
        else:
            yield f"`{name}` (simulated)", f"{gap_closed(figures):.0%} of the way: {listed}", "90%"


def on_habits() -> Iterator[Row]:
    """Measure a default run on the sealed worlds of sequences and tastes, beside the true chances."""
    for name, world in habit_worlds.SEALED.items():
        with tempfile.TemporaryDirectory() as folder:
            file, logits = habit_worlds.write(world, Path(folder))
            figures = _run(load_spec(file), Path(folder))
            data = Dataset(Path(folder, "frozen"))
            in_validation = logits[len(data.history("valid", ["label"])) :][data.truth("valid").row_id]
            figures["oracle"] = data.lists("valid").evaluate(in_validation).primary
        yield f"`{name}` (simulated)", _record(name, figures), ""


def on_real_logs() -> Iterator[Row]:
    """Measure CatBoost on each log under ASSAY_DATA. The published runs have the other figures."""
    for name in REAL_LOGS:
        file = Path(os.environ.get("ASSAY_DATA", "data"), name, "dataset.yaml")
        if not file.exists():
            yield f"`{name}`", f"not run: there is no {file}", ""
            continue

        with tempfile.TemporaryDirectory() as folder:
            freeze(real_spec(file), Path(folder))
            figures = {"CatBoost": rivals.catboost(Dataset(Path(folder)))}
        yield f"`{name}`", _record(name, figures), ""


def real_spec(file: Path) -> Spec:
    spec = load_spec(file.resolve())
    return spec.model_copy(update={"time_is": "acted"}) if spec.name in STAMPED_AT_THE_ACTION else spec


def gap_closed(figures: Figures) -> float:
    """Return the share of the gap from the FM to the informed model that the default run closes."""
    return (figures["default run"] - figures["FM"]) / (figures["informed"] - figures["FM"])


def _record(name: str, figures: Figures) -> str:
    """Save the figures, and return them as one line."""
    rounded = {key: round(value, 4) for key, value in figures.items()}
    earlier = json.loads(RECORD.read_bytes()) if RECORD.exists() else {}
    write_json(RECORD, earlier | {name: rounded})
    return ", ".join(f"{key} {value}" for key, value in rounded.items())


def _run(spec: Spec, folder: Path) -> Figures:
    """Make a default run. Return each model's primary, and the counts of findings and experiments."""
    home = folder / "workspace"
    workspace.create(home)
    (home / "dataset.yaml").write_text(dump_yaml(spec.model_dump(mode="json", exclude_unset=True)))
    command = [str(Path(sys.executable).with_name("assay")), "run", "--dataset=dataset.yaml", "--name=run"]
    subprocess.run(command, cwd=home, check=True, stdout=sys.stderr)

    ledger = Ledger(home / "runs/run")
    assert ledger.finish
    final = ledger.finish.final
    freeze(spec, folder / "frozen")
    return {
        "FM": final.others["fm_mean"].valid["primary"],
        "trees": final.others["trees"].valid["primary"],
        "CatBoost": rivals.catboost(Dataset(folder / "frozen")),
        "no search": final.others["reference"].valid["primary"],
        "default run": final.final.valid["primary"],
        "findings": len(final.findings),
        "experiments": len(ledger.experiments),
    }
