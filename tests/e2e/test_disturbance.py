"""Runs that are killed, starved of disk or given scrambled outcomes, against an undisturbed one."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest

from agent.record.events import Intervention
from agent.record.ledger import Ledger
from tests.agent.research.llm.script import ask, rewrite
from tests.candidates import SHELVES, shop_log
from tests.e2e.workspaces import ENVIRONMENT, call, decisions, make, scripted, shown

pytestmark = pytest.mark.slow
SCRIPT = [
    ask("shelf", "rate(item)"),
    *rewrite("Shelves differ", build_features=SHELVES.blocks["build_features"]),
]
VALID_START, TEST_START = 1_709_942_400, 1_710_115_200


def command(home):
    return [*scripted(home, SCRIPT), "--max-experiments", "2"]


def submission(home):
    return (home / "runs/shop/submission.csv").read_bytes()


def heed_ctrl_c():
    """A shell's background job, as CI may be, starts with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def scrambled(start, end):
    log, rng = shop_log(), np.random.default_rng(1)
    inside = log["shown_at"].between(start, end - 1)
    for column in ("clicked", "dwell"):
        log.loc[inside, column] = rng.permutation(log.loc[inside, column].to_numpy())
    return log


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    home = make(tmp_path_factory.mktemp("calm") / "home", playbook=False)
    call(home, *command(home))
    return home


def test_scrambled_test_outcomes_change_no_decision_prompt_or_submission(calm, tmp_path):
    home = make(tmp_path / "home", scrambled(TEST_START, 2**40), playbook=False)
    call(home, *command(home))
    assert decisions(home) == decisions(calm)
    assert submission(home) == submission(calm)
    assert len({(h / "runs/shop/transcript.jsonl").read_bytes() for h in (home, calm)}) == 1
    ours, theirs = (Ledger(h / "runs/shop").finish.final.final for h in (home, calm))
    assert ours.test["primary"] < theirs.test["primary"] - 0.05


def test_scrambled_validation_outcomes_change_no_validation_score_in_a_hand_typed_run(calm, tmp_path):
    home = make(tmp_path / "home", scrambled(VALID_START, TEST_START), blocks=SHELVES)
    assert "Verdict: " in call(home, "dvc", "exp", "run", "--name", "mine")
    ours = json.loads((home / "results/judgement.json").read_text())
    theirs = Ledger(calm / "runs/shop").champion.result
    assert ours["predictions"] == theirs.predictions
    assert ours["valid"]["primary"] < theirs.valid["primary"] - 0.05
    assert shown(home)["mine"]["verdict"] == ours["verdict"]
    assert json.loads((home / "results/test.json").read_text()) == {"test": "sealed"}
    assert "index.html" in call(home, "dvc", "plots", "show")


@pytest.mark.long
def test_a_run_killed_again_and_again_ends_as_an_undisturbed_one(calm, tmp_path):
    home, rng = make(tmp_path / "home", playbook=False), np.random.default_rng(0)
    log, run = home / ".assay/dvc.log", home / "runs/shop"

    def lines(name):
        return (run / name).read_bytes().count(b"\n") if (run / name).exists() else 0

    def running(stage):
        """Or taken from the cache, so that a point is reached however far the last attempt got."""
        return lambda: log.exists() and f"tage '{stage}'" in log.read_text()

    stages = ("freeze", "baseline", "guard", "validate", "judge", "ensemble")
    points = [
        lambda: (home / ".assay/lab").exists(),
        *map(running, stages),
        lambda: lines("ledger.jsonl") >= 2,
    ]
    points += [
        lambda: lines("transcript.jsonl") >= 3,
        running("validate"),
        lambda: lines("ledger.jsonl") >= 5,
    ]
    points += [(home / "runs/looks.jsonl").exists]
    for number, reached in enumerate(points):
        log.unlink(missing_ok=True)
        agent = subprocess.Popen(
            command(home), cwd=home, env=ENVIRONMENT, start_new_session=True, preexec_fn=heed_ctrl_c
        )
        while not reached():
            assert agent.poll() is None, f"the run ended before kill point {number}"
            time.sleep(0.01)
        if number == 1:
            os.killpg(agent.pid, signal.SIGSTOP)
            assert "another run is live" in call(home, "assay", "run", status=2)
            os.killpg(agent.pid, signal.SIGCONT)
        time.sleep(rng.uniform(0, 0.15))
        # In turn: the whole group, the agent alone (which orphans DVC), and Ctrl-C.
        kill, how = [(os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)][
            number % 3
        ]
        kill(agent.pid, how)
        assert agent.wait() != 0
        if number == 8:
            (home / "blocks/combine.py").write_text("# my edit, half done")
            with (run / "ledger.jsonl").open("a") as ledger:
                ledger.write('{"kind": "experi')

    call(home, *command(home))
    assert len(points) >= 12
    assert decisions(home) == decisions(calm)
    assert submission(home) == submission(calm)
    assert (lines("transcript.jsonl"), lines("../looks.jsonl")) == (len(SCRIPT), 1)
    assert (home / "blocks/combine.py").read_text() == "# my edit, half done"
    assert len(Ledger(run).all(Intervention)) == 1
    assert shown(home) == shown(calm)


def test_a_full_disk_fails_the_run_and_it_resumes(calm, tmp_path):
    home = make(tmp_path / "home", playbook=False)
    (home / ".assay").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=64m", "none", home / ".assay"], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        agent = subprocess.Popen(command(home), cwd=home, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True)
        while agent.poll() is None and not (home / ".assay/lab/out/guard.json").exists():
            time.sleep(0.01)
        with (
            pytest.raises(OSError, match="No space"),
            (home / ".assay/filler").open("wb", buffering=0) as filler,
        ):
            while True:
                filler.write(bytes(1 << 16))
        complaint = agent.communicate()[1]
        assert agent.returncode == 2 and "Traceback" not in complaint, complaint
        assert "is full" in complaint or "No space left" in complaint, complaint
    finally:
        subprocess.run(["umount", "--lazy", home / ".assay"], check=True)
    call(home, *command(home))
    assert decisions(home) == decisions(calm)
    assert submission(home) == submission(calm)


def test_a_spent_budget_still_ends_in_a_submission(calm, tmp_path):
    home = make(tmp_path / "home", search={"max_tokens": 500}, playbook=False)
    assert "the budget of 500 tokens is spent" in call(home, *scripted(home, SCRIPT))
    assert submission(home).count(b"\n") == submission(calm).count(b"\n")


def test_scrambled_test_outcomes_change_nothing_that_a_scan_finds_or_submits(tmp_path):
    homes = [make(tmp_path / "calm"), make(tmp_path / "scrambled", scrambled(TEST_START, 2**40))]
    for home in homes:
        call(home, "assay", "run", "--max-experiments", "2")
    ours, theirs = (Ledger(home / "runs/shop") for home in homes)
    assert ours.champion.move == "scan" and ours.finish.final.findings == theirs.finish.final.findings
    assert decisions(homes[0]) == decisions(homes[1])
    assert submission(homes[0]) == submission(homes[1])
