"""`make publish`: record runs/published/ again from HEAD, and refresh the figures in the docs.

ONLY picks runs or studies by name; `ONLY=figures` records nothing. The real logs are found under
$ASSAY_DATA. A language model's run is not recorded here: see trial.py.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from agent.workspace.git import git
from benchmarks import figures
from benchmarks.figures import PUBLISHED
from frozen.paths import CODE

REAL = ("--dataset", "kuairand-pure-14d")
RUNS = {
    "simulated": (),
    "kuairand-playbook": REAL,
    "movietweetings": ("--dataset", "movietweetings"),
}
STUDIES = ("leak", "lift", "loop", "null", "selection")
KEPT = ("ledger.jsonl", "transcript.jsonl", "final.json", "report.html", "candidates")


def record(name: str) -> None:
    """In a clone of its own, so that no run's look at a test window blocks another's."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        git(home, "clone", "--quiet", CODE, ".")
        assay = Path(sys.executable).with_name("assay")

        if name in STUDIES:
            subprocess.run([assay, "study", name, *REAL], cwd=home, check=True)
            shutil.copytree(home / "runs/studies", PUBLISHED / "studies", dirs_exist_ok=True)
            return

        subprocess.run([assay, "run", "--name", name, *RUNS[name]], cwd=home, check=True)
        keep(home / "runs" / name)


def keep(run: Path) -> None:
    """Publish everything but the submission and the fitted models, which hold data."""

    def left_out(folder: str, names: list[str]) -> set[str]:
        return set(names) - set(KEPT) if folder == str(run) else set()

    shutil.rmtree(PUBLISHED / run.name, ignore_errors=True)
    shutil.copytree(run, PUBLISHED / run.name, ignore=left_out)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or (*RUNS, *STUDIES):
        if wanted != "figures":
            record(wanted)
    for page in figures.pages():
        page.write_text(figures.refresh(page.read_text("utf-8")), "utf-8")
