"""A language model against the playbook on one log: `python -m benchmarks.trial LOG FOLDER FLAGS...`.

LOG is one of the hard worlds, or a real log under $ASSAY_DATA. FLAGS name the provider, as for `assay run`.
A real log is run under the organisers' rules.
Each researcher gets a workspace in FOLDER and one look, and the same command resumes both.
"""

import json
import subprocess
import sys
from pathlib import Path

from agent import workspace
from agent.record.events import Change
from agent.record.ledger import Ledger
from benchmarks import hard_worlds, worlds
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import resolve
from frozen.files import dump_yaml, write_json
from frozen.finalize import submission
from frozen.judge.compare.rivals import gain_over

RECORD = Path("runs/trial.json")
"""The manual's table is made from its copy in runs/published/."""
SEARCH = {"max_experiments": 7}
WORLDS = hard_worlds.TRIAL | hard_worlds.PRACTICE


def run(log: str, home: Path, flags: list[str]) -> Ledger:
    """Make a run in a workspace of its own, and return its ledger."""
    if not home.exists():
        workspace.create(home)
        with (home / "params.yaml").open("a") as params:
            params.write(dump_yaml({"search": SEARCH if log in WORLDS else {"rules": "organisers"}}))

    dataset = log
    if log in WORLDS:  # it goes where its published run expects it
        dataset = str(worlds.write(WORLDS[log], home / "data" / log).relative_to(home))
    name = f"{log}-{home.name}"
    assay = Path(sys.executable).with_name("assay")
    subprocess.run([assay, "run", "--dataset", dataset, "--name", name, *flags], cwd=home, check=True)
    return Ledger(home / "runs" / name)


def figures(ours: Ledger, playbook: Ledger, data: Dataset) -> dict[str, float]:
    """Return both test scores, their paired difference, and what became of the model's proposals."""
    scores = {
        name: submission.read(ledger.folder / "submission.csv", data, "test")
        for name, ledger in (("final", ours), ("playbook", playbook))
    }
    gain = gain_over(data, "test", scores["final"], scores["playbook"])

    proposed = [each for each in ours.experiments if each.is_a_language_models]
    assert ours.finish
    return {
        "FM": (ours.finish.final.others["fm_mean"].test or {})["primary"],
        "playbook": round(data.lists("test").evaluate(scores["playbook"]).primary, 6),
        "model": round(data.lists("test").evaluate(scores["final"]).primary, 6),
        **gain.model_dump(include={"gain", "low", "high"}),
        "proposed": len(proposed),
        "with code": sum(each.change == Change.NEW_CODE for each in proposed),
        "experiments": len(ours.experiments),
        "tokens": ours.tokens,
    }


def main(log: str, folder: Path, flags: list[str]) -> None:
    playbook = run(log, folder / "playbook", [])
    ours = run(log, folder / "model", flags)
    freeze(resolve(ours.start.dataset, folder / "model"), folder / "frozen")

    found = figures(ours, playbook, Dataset(folder / "frozen"))
    earlier = json.loads(RECORD.read_bytes()) if RECORD.exists() else {}
    write_json(RECORD, earlier | {log: found})
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve(), sys.argv[3:])
