"""`assay adopt`: make a recorded candidate the workspace's own blocks and model params."""

import io
import re
import sys
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from agent.record.ledger import open_run, readable_runs
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.params import Params
from frozen.training import candidate_store, dvc_experiments


def find(home: Path, name: str | None) -> Candidate:
    """Return a run's champion, an experiment's candidate, or the one with this hash."""
    if name and not (home / "runs" / name).exists():
        if re.fullmatch("c[0-9a-f]{11}", name):
            return candidate_store.find(name)
        for ledger in readable_runs(home):
            for step in ledger.steps:
                if step.name == name:
                    return ledger.candidate(step.candidate)
        if experiment := dvc_experiments.named(home, name):
            return experiment.candidate()

    ledger = open_run(home, name)
    if not ledger.champion:
        raise AssayError(f"the run {ledger.start.name} has no champion")
    return ledger.candidate(ledger.champion.candidate)


def adopt(home: Path, candidate: Candidate, params: Params) -> Candidate:
    """Write its blocks and its `model` section. Return the candidate that was there, which is kept."""
    replaced = Candidate.from_blocks(home / "blocks", params.model)
    for name in candidate.blocks.keys() - replaced.blocks.keys():
        file = home / "blocks" / f"{name}.py"
        if file.exists() and file.read_text("utf-8-sig") != candidate.blocks[name]:
            raise AssayError(
                f"that candidate has another blocks/{name}.py, and yours would be lost: move it first"
            )
    candidate_store.add(replaced)

    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.preserve_quotes = sys.maxsize, True
    yaml.representer.add_representer(type(None), SafeRepresenter.represent_none)  # `null`, and not nothing
    content = yaml.load(home / "params.yaml") or {}

    # Key by key, so that the comments around the section stay.
    model = content.setdefault("model", {})
    for key in model.keys() - candidate.params.keys():
        del model[key]
    model.update(candidate.params)
    yaml.dump(content, text)

    candidate.write_blocks(home / "blocks")
    write_atomic(home / "params.yaml", text.getvalue().encode())
    return replaced
