"""The data that a run froze, kept so that the run can go on when its log has grown, changed or gone.

It lies beside the run folders and not in them: it holds the test labels, and runs on one log share it.
"""

import json
import shutil
from pathlib import Path

from agent.record.events import Start
from agent.record.ledger import FILE
from frozen import paths, scratch
from frozen.data.spec.fingerprint import fingerprint
from frozen.data.spec.spec import Spec


def keep(home: Path, start: Start, lab: Path) -> None:
    """Copy a prepared lab's data for this run, and remove the copies of runs that have been deleted."""
    ledgers = [file.read_bytes() for file in home.glob(f"runs/*/{FILE}")]
    for copy in home.glob(f"{paths.FROZEN_COPIES}/*.*"):
        source, _ = copy.name.split(".", 1)
        if not any(source.encode() in ledger for ledger in ledgers):
            shutil.rmtree(copy)

    if not find(home, start):
        with scratch.replacing(_place(home, start)) as copy:
            shutil.copytree(lab / paths.DATASET, copy / paths.DATASET.name)
            shutil.copy(lab / paths.SOURCE, copy)


def find(home: Path, start: Start) -> Path | None:
    """Return the run's copy. A clone has none until `dvc pull`, nor has a run from before Assay 0.3.0."""
    place = _place(home, start)
    return (
        place
        if (start.source + start.pins).isalnum() and (place / paths.DATASET.name / "manifest.json").exists()
        else None
    )


def files(copy: Path) -> dict[str, str]:
    """Return the hash of each frozen file."""
    return dict(json.loads((copy / paths.DATASET.name / "manifest.json").read_bytes())["files"])


def has_rules_of(copy: Path, spec: Spec) -> bool:
    """Return whether the spec is the one that the copy was made by, apart from files that were added."""
    was, now = json.loads((copy / paths.SOURCE.name).read_bytes())["spec"], spec.portable()
    grown = ("log", "random_log")
    has_its_files = all(set(was[key]) <= set(now[key]) for key in grown)
    keys = (was.keys() | now.keys()) - {*grown, "partitions"}
    return has_its_files and all(was.get(key) == now.get(key) for key in keys)


def has_files_of(copy: Path, spec: Spec) -> bool:
    """Return whether the spec's files are, byte for byte, those that the copy was made from."""
    return bool(json.loads((copy / paths.SOURCE.name).read_bytes())["sha256"] == fingerprint(spec)["sha256"])


def _place(home: Path, start: Start) -> Path:
    return home / paths.FROZEN_COPIES / f"{start.source}.{start.pins}"
