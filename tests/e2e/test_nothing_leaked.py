"""A private log with marked ids and values goes through every command, and stays private."""

import html
import os
import re
import shlex
import signal
import subprocess
import time

import pandas as pd
import pytest

from frozen.files import dump_yaml, read_yaml
from frozen.git import git, git_bytes
from tests.agent.research.llm.script import ask, idea
from tests.candidates import shop_log
from tests.e2e.workspaces import ENVIRONMENT, call, scripted

pytestmark = pytest.mark.slow
MARKS = re.compile(rb"@marked|555-0142|Oncology|1,?234,?567\b|1\.23\d*e\+?0?6|1,230,000|\b4,?567\b|4\.57e")
QUESTIONS = ("highest(income, shelf)", "highest(income, shelf) - 1230000", "profile(income)", "clinic")
SCRIPT = [
    ask(*QUESTIONS, "recent_count(user, 1e13)"),
    idea("Income matters", expressions=["highest(income, shelf)", "income * rate(item)"]),
]
USERS = {
    "file": "../logs/people.csv",
    "as_of": "2024-02-01",
    "columns": {"income": "number", "clinic": "category"},
}
COMPLETED = {
    "time_format": "%d/%m/%Y %H:%M:%S",
    "label": "clicked",
    "split": {"valid": "2024-03-09", "test": "2024-03-11"},
    "folds": ["2024-03-07"],
    "context": {"shelf": "category"},
    "users": USERS,
    "trusted": ["shown_at"],
}


def write_private_log(folder):
    """One person makes a fifth of the requests and has a clinic of their own. Another is rich."""
    log = shop_log()
    number = pd.Series(pd.factorize(log["user_id"])[0])
    log["user_id"] = "person" + number.mask(number % 5 == 0, 0).astype(str) + "@marked.example"
    log["shown_at"] = pd.to_datetime(log["shown_at"], unit="s").dt.strftime(COMPLETED["time_format"])
    people = pd.DataFrame({"user_id": log["user_id"].unique()})
    people["income"] = (30_000 + 37 * people.index).where(people.index != 11, 1_234_567)
    people["clinic"] = ["Oncology-Ward-7", *(f"clinic{number % 3}" for number in people.index[1:])]

    folder.mkdir()
    for name, table in {"log": log.assign(phone="555-0142"), "people": people}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
        (folder / f"{name}.csv").chmod(0o600)
    return log


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A folder with the log, a workspace in which every command was typed, and the temporary folder."""
    before = os.umask(0o022)
    top = tmp_path_factory.mktemp("private")
    home, environment = top / "home", {"TMPDIR": str(top / "tmp")}
    (top / "tmp").mkdir()
    log = write_private_log(top / "logs")

    def typed(*command):
        return call(home, *command, **environment)

    assert "@marked" in call(top, "assay", "init", home, "--log", "logs/log.csv", **environment)
    (home / "dataset.yaml").write_text(dump_yaml(read_yaml(home / "dataset.yaml") | COMPLETED))
    (home / "params.yaml").write_text(
        dump_yaml(read_yaml(home / "params.yaml") | {"finalize": {"reference": []}, "runner": {"seeds": 2}})
    )
    typed(*scripted(home, SCRIPT), "--max-experiments", 3)

    new_rows = top / "logs/new_rows.csv"
    log.tail(50).to_csv(new_rows, index=False)
    new_rows.chmod(0o600)
    report = (home / "runs/shop/report.html").read_text()
    commands = [html.unescape(each) for each in re.findall("<dd><code>(assay .*?)</code>", report)]
    assert [command.split()[1] for command in commands] == ["export", "predict", "table", "adopt"]
    for command in commands:
        typed(*shlex.split(command.replace("new_rows.csv", str(new_rows))))
    typed("assay", "rows", "-o", "rows.csv")
    typed("dvc", "exp", "apply", "shop-01")
    assert read_yaml(home / "dataset.yaml")["users"] == USERS
    typed("dvc", "exp", "run", "-S", "finalize.submit=true")

    export = ["assay", "export", "-o", top / "killed"]
    killed = subprocess.Popen(export, cwd=home, env=ENVIRONMENT | environment, start_new_session=True)
    while not any(top.glob("tmp/assay-serving-check-*/files/rows.csv")):
        assert killed.poll() is None
        time.sleep(0.01)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()
    assert any(top.glob("tmp/assay-export-*/files/*/models/*.bin")) and any(top.glob("assay-*"))

    typed("assay", "report")
    os.umask(before)
    return top


def test_no_mark_reaches_git_a_prompt_or_the_report(used):
    home = used / "home"
    git(home, "add", "--all")
    objects = git_bytes(home, "cat-file", "--batch-all-objects", "--batch")
    assert b"A draft" in objects and b"verdict" in objects
    assert not re.findall(rb"@marked|555-0142|Oncology|PAR1\x15\x04|1,?234,?567\b", objects)

    told = (home / "runs/shop/transcript.jsonl").read_bytes()
    assert b"highest(income, shelf)" in told
    for name in ("transcript.jsonl", "report.html", "insights.json", "final.json"):
        assert not MARKS.findall((home / "runs/shop" / name).read_bytes()), name
    assert not MARKS.findall((home / "model/MODEL_CARD.md").read_bytes())


def test_nobody_else_can_read_a_file_of_rows(used):
    def is_open(path):
        folders = [folder for folder in path.parents if used in folder.parents]
        return path.stat().st_mode & 0o044 and all(folder.stat().st_mode & 0o011 for folder in folders)

    committed = {used / "home" / name for name in git(used / "home", "ls-files").split("\n")}
    files = [path for path in (used / "home").rglob("*") if path.is_file() and path not in committed]
    made = [path for path in files if not {".git", "__pycache__"} & {*path.parts}]
    assert {"submission.csv", "test-labels.parquet", "scores.csv", "rows.csv"} <= {path.name for path in made}
    assert [path for path in made if is_open(path)] == []


def test_the_next_command_removes_what_a_killed_one_left(used):
    assert [*used.rglob("assay-*")] == [] and not (used / "killed").exists()
