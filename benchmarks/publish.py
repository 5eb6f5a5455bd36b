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

from benchmarks import discovery, figures, hard_worlds, tutorial, worlds
from benchmarks.figures import PUBLISHED
from frozen.files import dump_yaml, sha256_file, write_atomic
from frozen.git import git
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
STUDIES = ("choice", "leak", "lift", "loop", "null", "selection")
KEPT = ("ledger.jsonl", "transcript.jsonl", "final.json", "insights.json", "report.html", "candidates")
BLOCK_STORE = "blocks"
"""The folder beside the published runs that holds the texts of their blocks."""


def record(name: str, folder: Path) -> None:
    """Make and publish a run, a study or the tutorial. Each needs its own `folder`, for a first look."""
    if name == "tutorial":
        tutorial.record(folder)
        return

    git(folder, "clone", "--quiet", CODE, ".")
    if name in STUDIES:
        subprocess.run([ASSAY, "study", name, "--dataset", RUNS["kuairand-playbook"]], cwd=folder, check=True)
        shutil.copytree(folder / "runs/studies", PUBLISHED / "studies", dirs_exist_ok=True)
        return

    write_datasets(folder)
    subprocess.run([ASSAY, "run", "--name", name, "--dataset", RUNS[name]], cwd=folder, check=True)
    publish(folder / "runs" / name)


def write_datasets(home: Path) -> None:
    """Write the two data sets that are neither a preset nor, as they stand, under $ASSAY_DATA."""
    worlds.write(hard_worlds.PRACTICE["frames"], home / "data/frames")
    polis = Path(os.environ.get("ASSAY_DATA", "."), "polis-climate/dataset.yaml")
    if polis.exists():
        spec = discovery.real_spec(polis).model_dump(mode="json", exclude_unset=True)
        write_atomic(home / POLIS, dump_yaml(spec).encode())


def publish(run: Path, published: Path = PUBLISHED) -> None:
    """Copy a run's record into `published`. The submission and the fitted models hold data, and stay out."""

    def left_out(folder: str, names: list[str]) -> set[str]:
        return set(names) - set(KEPT) if folder == str(run) else set()

    shutil.rmtree(published / run.name, ignore_errors=True)
    shutil.copytree(run, published / run.name, ignore=left_out)
    link_blocks(published)


def link_blocks(published: Path) -> None:
    """Store each block's text once, under its hash, and make the candidates' files relative links to it."""
    store, used = published / BLOCK_STORE, set()
    for block in sorted(published.glob("*/candidates/*/*.py")):
        stored = store / f"{sha256_file(block)[:16]}.py"
        used.add(stored)
        if not block.is_symlink():
            write_atomic(stored, block.read_bytes())
            block.unlink()
            block.symlink_to(os.path.relpath(stored, block.parent))

    for unused in set(store.glob("*.py")) - used:
        unused.unlink()


if __name__ == "__main__":
    for wanted in sys.argv[1:] or (*RUNS, "tutorial", *STUDIES):
        if wanted == "data":
            write_datasets(CODE)
        elif wanted != "figures":
            with tempfile.TemporaryDirectory() as scratch:
                record(wanted, Path(scratch))
    for page in figures.pages():
        page.write_text(figures.refresh(page.read_text("utf-8")), "utf-8")
