"""`assay restore`: rebuild a run's DVC experiments from its folder, without running anything."""

import hashlib
from pathlib import Path

from agent.events import Finish
from agent.git import git, head
from agent.lab import Lab
from agent.ledger import Ledger, check_name
from frozen import paths
from frozen.files import read_yaml, write_atomic, write_json


def restore(home: Path, ledger: Ledger) -> int:
    """Hang the experiments from HEAD, as DVC would have. Returns how many were missing there."""
    commit, lab, restored = head(home), Lab(home, lambda _: None), 0
    _lock_placeholders(lab)
    for step in ledger.steps:
        ref = f"refs/exps/{commit[:2]}/{commit[2:]}/{check_name(step.name)}"
        if git(home, "for-each-ref", ref):
            continue
        lab.write(ledger.candidate(step.candidate), step.params)
        step.result.publish(lab.folder)
        write_json(
            lab.folder / paths.TEST,
            {"test": step.final.shown() if isinstance(step, Finish) else paths.SEALED},
        )
        git(lab.folder, "add", "--all")
        tree = git(lab.folder, "write-tree")
        git(
            lab.folder, "update-ref", ref, git(lab.folder, "commit-tree", tree, "-p", commit, "-m", step.name)
        )
        lab.publish(step.name)
        restored += 1
    return restored


def _lock_placeholders(lab: Lab) -> None:
    """`dvc exp apply` fails unless it can check out every cached output, and a run folder has none.

    So each is locked as an empty file. No dependency is locked, so `dvc exp run` recomputes them all.
    """
    empty = hashlib.md5(b"").hexdigest()
    write_atomic(lab.cache / "files/md5" / empty[:2] / empty[2:], b"")
    stages = {}
    for name, stage in read_yaml(lab.folder / "dvc.yaml")["stages"].items():
        if cached := [out for out in stage["outs"] if isinstance(out, str)]:
            outs = [{"path": out, "hash": "md5", "md5": empty, "size": 0} for out in cached]
            stages[name] = {"cmd": stage["cmd"], "outs": outs}
    write_json(lab.folder / "dvc.lock", {"schema": "2.0", "stages": stages})
