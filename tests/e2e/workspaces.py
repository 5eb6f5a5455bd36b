"""Real workspaces on the small shop log, driven through the real commands."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from agent import workspace
from agent.record.ledger import Ledger
from frozen.files import dump_yaml, read_yaml
from frozen.git import git
from frozen.paths import CODE
from tests.candidates import candidate, write_shop

BIN = Path(sys.executable).parent
ENVIRONMENT = {key: value for key, value in os.environ.items() if key not in ("ASSAY_HOME", "DVC_ROOT")}
ENVIRONMENT["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"


def make(folder, *arguments, playbook=True, **keywords):
    """Without `playbook` the library has no moves, so a scripted model gets every turn."""
    workspace.create(folder)
    if not playbook:
        library = folder / "agent/library/models.yaml"
        library.write_text(dump_yaml(read_yaml(library) | {"moves": []}))
    return furnish(folder, *arguments, **keywords)


def furnish(folder, log=None, spec=(), blocks=None, **params):
    write_shop(folder / "logs", log, **dict(spec))
    (blocks or candidate()).write_blocks(folder / "blocks")
    defaults = {"dataset": "logs/dataset.yaml", "model": {}, "runner": {"seeds": 2}}
    defaults |= {
        "judge": {"control": "baseline"},
        "experiment": {"prediction": None},
        "ensemble": {"members": []},
    }
    defaults["judge"]["select_on"] = "folds"
    defaults["finalize"] = {"submit": False, "reference": []}
    (folder / "params.yaml").write_text(dump_yaml(defaults | params))
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "The shop log")
    return folder


def call(folder, *command, status=0, **environment):
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, env=ENVIRONMENT | environment, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert done.returncode == status, output
    assert "Traceback" not in output, output
    return output


def scripted(folder, replies, name="shop"):
    """The arguments of a run whose researcher gives these replies in order."""
    script = folder.parent / f"{folder.name}-script.json"
    script.write_text(json.dumps(replies))
    words = [
        sys.executable,
        CODE / "tests/agent/research/llm/script.py",
        script,
        folder / f"runs/{name}/transcript.jsonl",
    ]
    return ["assay", "run", "--name", name, "--provider", "command", "--command", shlex.join(map(str, words))]


def decisions(folder, name="shop"):
    """What a run decided, without timings, provenance and the test figures."""
    events = Ledger(folder / "runs" / name).events[1:]
    return [
        e.model_dump(exclude={"seconds", "cpu_seconds", "final"}) for e in events if e.kind != "intervention"
    ]


def shown(folder):
    """The metrics in `dvc exp show`, by experiment name."""
    _, *commits = json.loads(call(folder, "dvc", "exp", "show", "--json"))
    revisions = [(e["name"], e["revs"][0]["data"]) for commit in commits for e in commit["experiments"] or []]
    return {name: data["metrics"]["results/metrics.json"]["data"] for name, data in revisions}


def awkward_git(folder):
    """The environment of a user whose global git settings would each break a run."""
    (folder / "hooks").mkdir()
    for hook in ("pre-commit", "commit-msg", "post-checkout", "reference-transaction"):
        (folder / "hooks" / hook).write_text("#!/bin/sh\nexit 1\n")
        (folder / "hooks" / hook).chmod(0o755)
    (folder / "ignored").write_text("*.json\n*.csv\n*.lock\nresults/\n")
    (folder / "gitconfig").write_text(
        f"[core]\nhooksPath = {folder / 'hooks'}\nexcludesFile = {folder / 'ignored'}\nautocrlf = true\n"
        "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[protocol]\nallow = never\n"
        '[protocol "file"]\nallow = user\n'
    )
    (folder / ".gitconfig").symlink_to(folder / "gitconfig")
    return {"GIT_CONFIG_GLOBAL": str(folder / "gitconfig"), "HOME": str(folder)}
