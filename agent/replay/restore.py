"""`assay restore`: rebuild a run's DVC experiments from its folder, without running anything."""

import hashlib
from pathlib import Path
from typing import Any

from agent.record.events import Experiment, Finish
from agent.record.ledger import Ledger, check_name
from agent.research import handover
from agent.research.dvc_lab import DvcLab
from frozen import dvc_files, paths
from frozen.files import read_yaml, write_atomic, write_json
from frozen.git import git, head


def restore(home: Path, ledger: Ledger) -> int:
    """Hang the experiments from HEAD, as DVC would have. Returns how many were missing there."""
    commit = head(home)
    lab = DvcLab(home, lambda _: None)
    _lock_placeholders(lab)
    handover.cache_files(home, ledger.folder, lab.cache)

    restored = 0
    for step in ledger.steps:
        ref = f"refs/exps/{commit[:2]}/{commit[2:]}/{check_name(step.name)}"
        if git(home, "for-each-ref", ref):
            continue
        lab.write(ledger.candidate(step.candidate), step.settings.written())
        _write_results(lab.folder, step)

        git(lab.folder, "add", "--all")
        tree = git(lab.folder, "write-tree")
        experiment = git(lab.folder, "commit-tree", tree, "-p", commit, "-m", step.name)
        git(lab.folder, "update-ref", ref, experiment)
        lab.publish(step.name)
        restored += 1
    return restored


def _write_results(folder: Path, step: Experiment | Finish) -> None:
    """Write the files that the judge and finalize stages would have written."""
    step.result.publish(folder)

    final = step.final if isinstance(step, Finish) else None
    write_json(folder / paths.METRICS, step.result.metrics(final.final.valid if final else None))
    write_json(folder / paths.TEST, {"test": final.shown() if final else paths.SEALED})


def _lock_placeholders(lab: DvcLab) -> None:
    """`dvc exp apply` fails unless it can check out every cached output, and a run folder has none.

    So each is locked as an empty file. No dependency is locked, so `dvc exp run` recomputes them all.
    """
    empty = hashlib.md5(b"").hexdigest()
    write_atomic(dvc_files.cached(lab.cache, empty), b"")
    stages = {}
    for name, stage in read_yaml(lab.folder / "dvc.yaml")["stages"].items():
        outputs: list[dict[str, Any]] = [{out: {}} if isinstance(out, str) else out for out in stage["outs"]]
        cached = [path for out in outputs for path, options in out.items() if options.get("cache", True)]
        if cached:
            outs = [{"path": out, "hash": "md5", "md5": empty, "size": 0} for out in cached]
            stages[name] = {"cmd": stage["cmd"], "outs": outs}
    write_json(lab.folder / "dvc.lock", {"schema": "2.0", "stages": stages})
