"""`assay restore`: rebuild a run's DVC experiments from its folder, without running anything."""

from pathlib import Path

from agent.events import Experiment, Finish
from agent.git import git, head
from agent.lab import Lab
from agent.ledger import Ledger, check_name
from frozen import paths
from frozen.files import write_json


def restore(home: Path, ledger: Ledger) -> int:
    """Hang the experiments from HEAD, as DVC would have. Returns how many were missing there."""
    commit, lab, restored = head(home), Lab(home, lambda _: None), 0
    steps: list[Experiment | Finish] = [*ledger.all(Experiment), *ledger.all(Finish)[-1:]]
    for step in steps:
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
