"""One scripted run through real DVC, and everything that can be done with it afterwards."""

import html
import json
import re
import shlex
import shutil

import pandas as pd
import pytest

from agent.record.events import Experiment, Rejection
from agent.record.ledger import Ledger
from frozen.git import git
from tests.agent.research.llm.script import ABANDON, APPROVE, OBJECT, ask, idea, repair, rewrite
from tests.candidates import PLANTED_ID, SHELVES, candidate, shop_log
from tests.e2e.workspaces import call, make, scripted, shown

pytestmark = pytest.mark.slow


def features(**lines):
    return candidate(**lines).blocks["build_features"]


PAST_THE_SAMPLE = "len(history) > 4000"
CRASH = "raise ValueError(history.values.tolist())"
SCRIPT = [
    *rewrite("Something else", build_features=features(prior="7"))[:2],
    OBJECT,
    ask("user", "shelf, item", "profile(user)"),
    *rewrite("Shelves differ", build_features=features(fit=CRASH))[:2],
    repair(build_features=features(fit=f"if {PAST_THE_SAMPLE}: {CRASH}")),
    APPROVE,
    repair(build_features=SHELVES.blocks["build_features"]),
    *rewrite("Dwell time helps", build_features=features(score=f'if {PAST_THE_SAMPLE}: rows["dw" + "ell"]')),
    ABANDON,
    *rewrite("Scale the scores", combine="def combine(scores, ctx):\n    return 2 * scores.mean(axis=0)\n"),
    *rewrite("Think for ever", build_features=features(fit=f"while {PAST_THE_SAMPLE}: pass")),
    ABANDON,
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    log = shop_log().assign(production=lambda log: log["shelf"] + log.index % 7)
    home = tmp_path_factory.mktemp("research") / "my workspace"
    make(home, log, {"incumbent": "production"}, runner={"seeds": 2, "timeout_s": 20}, playbook=False)
    (home / "blocks/notes.txt").write_text("mine")
    (home / "params.yaml").write_text((home / "params.yaml").read_text() + "# my uncommitted edit\n")
    looks = ("status", "--porcelain", "--", ".", ":!runs"), ("rev-parse", "HEAD"), ("diff",)
    before = [git(home, *each) for each in looks]
    output = call(home, *scripted(home, SCRIPT), "--max-experiments", 5, OPENAI_API_KEY="sk-not-for-files")
    assert [git(home, *each) for each in looks] == before
    assert all(words in output for words in ("Advice:", "Your incumbent model", "outside the sandbox"))
    assert "\x1b" not in output
    return home


@pytest.fixture
def clone(home, tmp_path):
    """A shallow clone with the run folder, but no cache and no experiment refs."""
    git(tmp_path, "clone", "--quiet", "--depth", "1", home.as_uri(), "clone")
    shutil.copytree(home / "runs/shop", tmp_path / "clone/runs/shop")
    return tmp_path / "clone"


def test_a_win_a_repair_a_leak_a_no_op_a_hang_and_a_rejection(home):
    ledger = Ledger(home / "runs/shop")
    verdicts = {e.name: e.result.verdict for e in ledger.all(Experiment)}
    assert list(verdicts.values())[1:] == ["invalid", "confirmed", "leak", "no-op", "invalid"]
    assert [r.by for r in ledger.all(Rejection)] == ["critic", "abandoned", "abandoned"]
    assert (ledger.champion.name, ledger.champion.result.came_true) == ("shop-02-repair1", True)
    assert {e.result.sandbox for e in ledger.experiments} == {"landlock+seccomp"}
    in_dvc = {name: metrics["verdict"] for name, metrics in shown(home).items()}
    assert in_dvc == verdicts | {"shop-final": "confirmed"}


def test_no_id_or_key_reaches_a_prompt_or_the_ledger(home):
    written = "".join(
        (home / "runs/shop" / name).read_text() for name in ("transcript.jsonl", "ledger.jsonl")
    )
    assert "ValueError" in written and "# Answers" in written
    assert PLANTED_ID not in written and "sk-not-for-files" not in written


def test_the_submission_is_valid_and_predict_gives_it_again(home, tmp_path):
    final = json.loads((home / "runs/shop/final.json").read_text())
    assert (final["format"], final["look"]) == (1, 1)
    assert final["resources"]["cpu_seconds"] > 20  # the hang alone, in a fork that the agent never waits for
    assert final["final"]["test"]["primary"] > final["baseline"]["test"]["primary"]
    assert "OK" in call(home, "assay", "check", "runs/shop/submission.csv")
    rows = shop_log().query("shown_at >= 1710115200").drop(columns=["clicked", "dwell"])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    call(home, "assay", "predict", tmp_path / "rows.csv", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == (home / "runs/shop/submission.csv").read_bytes()

    rows.head(2).assign(user_id="007", item_id=["new", "i1"]).to_csv(tmp_path / "rows.csv", index=False)
    call(home, "assay", "predict", tmp_path / "rows.csv", "-o", tmp_path / "out.csv")
    scored = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert scored[["user_id", "item_id"]].values.tolist() == [["007", "new"], ["007", "i1"]]


def test_each_command_that_the_report_prints_works(clone):
    shop_log().tail(20).drop(columns=["clicked", "dwell"]).to_csv(clone / "new_rows.csv", index=False)
    listed = re.search(r'(?s)<dl class="commands">.*?</dl>', (clone / "runs/shop/report.html").read_text())[0]
    commands = [shlex.split(html.unescape(each)) for each in re.findall("<code>(.*?)</code>", listed)]
    assert [words[1] for words in commands] == ["export", "predict", "table", "adopt"]
    for words in commands:
        call(clone, *words)
    assert (clone / "model/MODEL_CARD.md").exists() and len(pd.read_csv(clone / "scores.csv")) == 20


def test_a_fresh_clone_verifies_the_run(clone):
    before = git(clone, "status", "--porcelain", "--untracked-files")
    output = call(clone, "assay", "verify", "shop")
    assert "shop-05: not compared (timed out" in output and "shop verified: identical" in output
    assert (
        git(clone, "status", "--porcelain", "--untracked-files") == before and not (clone / ".assay").exists()
    )


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("runs/shop/ledger.jsonl", '"no-op"', '"worse"', "was edited"),
        ("runs/shop/candidates/*/infer.py", "return", "return -", "was edited"),
        ("runs/shop/final.json", '"look": 1', '"look": 2', "differs from the ledger"),
        ("logs/log.csv", "u1,", "u2,", "the data differs"),
        ("frozen/judge/compare/verdict.py", "Verdict.PROMISING", "Verdict.CONFIRMED", "made under commit"),
    ],
)
def test_verify_notices_an_edit(clone, pattern, old, new, message):
    file = next(clone.glob(pattern))
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))
    assert message in call(clone, "assay", "verify", "shop", "--experiment", "1", status=1)


def test_verify_notices_a_forged_ledger_whose_hashes_are_in_order(clone):
    events = Ledger(clone / "runs/shop").events
    (clone / "runs/shop/ledger.jsonl").unlink()
    events[1].result.valid["primary"] += 0.001
    forged = Ledger(clone / "runs/shop")
    for event in events:
        forged.append(event)
    assert "shop-01: valid.primary was" in call(
        clone, "assay", "verify", "shop", "--experiment", "1", status=1
    )


def test_experiments_are_restored_and_give_the_same_numbers(home, clone):
    assert "Restored 7" in call(clone, "assay", "restore", "shop")
    assert shown(clone) == shown(home)
    git(clone, "config", "user.name", "Test")
    git(clone, "config", "user.email", "test@localhost")
    call(clone, "dvc", "exp", "apply", "shop-02-repair1")
    assert (clone / "runs/shop/submission.csv").read_bytes() == (
        home / "runs/shop/submission.csv"
    ).read_bytes()
    (clone / "results/metrics.json").unlink()
    call(clone, "dvc", "exp", "run")
    assert json.loads((clone / "results/metrics.json").read_text()) == shown(home)["shop-02-repair1"]


def test_experiments_travel_through_push_and_pull(home, tmp_path):
    git(tmp_path, "clone", "--quiet", "--bare", home, "bare.git")
    git(tmp_path, "clone", "--quiet", "bare.git", "other")
    for folder in (home, tmp_path / "other"):
        call(folder, "dvc", "remote", "add", "--local", "--default", "shared", tmp_path / "storage")
    call(home, "dvc", "exp", "push", (tmp_path / "bare.git").as_uri(), "shop-01")
    call(tmp_path / "other", "dvc", "exp", "pull", "origin", "shop-01")
    assert shown(tmp_path / "other") == {"shop-01": shown(home)["shop-01"]}
    call(tmp_path / "other", "dvc", "exp", "apply", "shop-01")
    assert (tmp_path / "other/out/validate/valid.scores").exists()


def test_other_rules_cannot_resume_and_another_submission_needs_a_further_look(home):
    refusal = call(home, *scripted(home, SCRIPT), "--max-experiments", 6, status=2)
    assert "search.max_experiments was 5 and is now 6" in refusal
    second = ["assay", "run", "--name", "second", "--max-experiments", 1]
    assert "written but not scored" in call(home, *second, GEMINI_API_KEY="spends-nothing-by-itself")
    assert not (home / "runs/second/transcript.jsonl").exists()
    assert json.loads((home / "runs/second/final.json").read_text())["final"]["test"] is None
    assert "further look, number 2" in call(home, *second, "--further-look")
    assert "further look" in (home / "runs/second/report.html").read_text()
    assert len((home / "runs/looks.jsonl").read_text().splitlines()) == 2


def test_printing_a_finished_run_calls_no_provider(home):
    again = ["assay", "run", "--name", "shop", "--provider", "command", "--command", "no-such-program"]
    assert "On the test window" in call(home, *again, "--max-experiments", 5)


@pytest.mark.long
def test_unusable_replies_stop_the_run_sealed_and_it_resumes_from_the_scan(tmp_path):
    home = make(tmp_path / "home", search={"share": "values"})
    replies = [
        *["Sorry."] * 6,
        ask("shelf"),
        idea("Repeats tire", expressions=["count(user & shelf)"]),
    ]
    command = [*scripted(home, replies), "--max-experiments", 3]
    assert "holds no JSON object" in call(home, *command, status=75)
    assert not (home / "runs/looks.jsonl").exists() and not Ledger(home / "runs/shop").finish
    assert (home / "runs/shop/transcript.jsonl").read_text().count("Sorry.") == 6

    call(home, *command)
    _, scan, written = Ledger(home / "runs/shop").experiments
    assert (scan.move, written.change, written.notes.parent) == ("scan", "expressions", scan.name)
    assert written.result.valid and '"2": ' in written.asked[0].answer
    assert "search.share: values" in (home / "runs/shop/report.html").read_text()
