"""`make publish`: record runs/published/ and the tutorial again from HEAD, and refresh the docs' figures.

ONLY picks runs or studies by name; `ONLY=figures` records nothing. The real logs are found under
$ASSAY_DATA. `make verify` recomputes the runs.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from agent.workspace.git import git
from benchmarks import discovery, figures, hard_worlds, trial, tutorial, worlds
from benchmarks.figures import PUBLISHED
from frozen.files import dump_yaml, write_atomic
from frozen.paths import CODE

ASSAY = Path(sys.executable).with_name("assay")
POLIS = "data/polis-climate/dataset.yaml"
RUNS = {
    "simulated-shop": "simulated-shop",
    "kuairand-playbook": "kuairand-pure-14d",
    "movietweetings": "movietweetings",
    "grocery-reorder": "grocery-reorder",
    "polis-climate": POLIS,
    "simulated": "simulated",
}
"""Each default run's data set."""
REPLAYED = "frames-model"
"""A language model's run, which is made again from its transcript."""
STUDIES = ("leak", "lift", "loop", "null", "selection")
KEPT = ("ledger.jsonl", "transcript.jsonl", "final.json", "insights.json", "report.html", "candidates")


def record(name: str, folder: Path) -> None:
    """In a folder of its own, so that no run's look at a test window blocks another's."""
    if name == "tutorial":
        tutorial.record(folder)
        return
    if name == REPLAYED:
        replay = ["--provider", "replay", "--transcript", str(PUBLISHED / name / "transcript.jsonl")]
        keep(trial.run("frames", folder / "model", replay).folder)
        return

    git(folder, "clone", "--quiet", CODE, ".")
    if name in STUDIES:
        subprocess.run([ASSAY, "study", name, "--dataset", RUNS["kuairand-playbook"]], cwd=folder, check=True)
        shutil.copytree(folder / "runs/studies", PUBLISHED / "studies", dirs_exist_ok=True)
        return

    furnish(folder)
    subprocess.run([ASSAY, "run", "--name", name, "--dataset", RUNS[name]], cwd=folder, check=True)
    keep(folder / "runs" / name)


def furnish(home: Path) -> None:
    """Write the two data sets that are neither a preset nor, as they stand, under $ASSAY_DATA."""
    worlds.write(hard_worlds.TRIAL["frames"], home / "data/frames")
    polis = Path(os.environ.get("ASSAY_DATA", "."), "polis-climate/dataset.yaml")
    if polis.exists():
        spec = discovery.real_spec(polis).model_dump(mode="json", exclude_unset=True)
        write_atomic(home / POLIS, dump_yaml(spec).encode())


def keep(run: Path) -> None:
    """Publish everything but the submission and the fitted models, which hold data."""

    def left_out(folder: str, names: list[str]) -> set[str]:
        return set(names) - set(KEPT) if folder == str(run) else set()

    shutil.rmtree(PUBLISHED / run.name, ignore_errors=True)
    shutil.copytree(run, PUBLISHED / run.name, ignore=left_out)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or (*RUNS, REPLAYED, "tutorial", *STUDIES):
        if wanted == "data":
            furnish(CODE)
        elif wanted != "figures":
            with tempfile.TemporaryDirectory() as scratch:
                record(wanted, Path(scratch))
    for page in figures.pages():
        page.write_text(figures.refresh(page.read_text("utf-8")), "utf-8")
