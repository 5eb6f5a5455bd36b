"""Mistakes end in one message that names the cause, a non-zero exit and no traceback."""

import json
import shutil

import pytest

from agent.record.ledger import Ledger
from agent.research.run import Plan, advance
from agent.research.source import Source
from frozen.errors import AssayError
from frozen.params import Params
from frozen.runner import jail
from tests.candidates import shop_log
from tests.e2e.workspaces import call, make

pytestmark = pytest.mark.slow


@pytest.fixture
def home(tmp_path):
    return make(tmp_path / "home")


def refusal(home, *arguments, **environment):
    [line] = call(home, "assay", *arguments, status=2, **environment).splitlines()
    return line


def test_evaluate_prints_the_metrics(tmp_path):
    (tmp_path / "s.csv").write_text("user,label,score\na,0,0.9\na,1,0.5\na,0,0.1\nb,0,1\n")
    ndcg = 0.6309297535714575 / 2
    expected = {"GAUC": 0.5, "nDCG@5": ndcg, "primary": (0.5 + ndcg) / 2, "users": 2, "rows": 4}
    found = json.loads(call(tmp_path, "assay", "evaluate", "s.csv"))
    assert found == pytest.approx(expected | {"low": 0.25, "high": (0.5 + 2 * ndcg) / 2})


def test_evaluate_takes_column_names_and_ranks_within_lists(tmp_path):
    (tmp_path / "s.csv").write_text("who,page,hit,p\na,1,1,0.2\na,1,0,0.1\na,2,1,0.9\na,2,0,0.8\n")
    command = ("assay", "evaluate", "s.csv", "--user", "who", "--label", "hit")
    assert "--score" in call(tmp_path, *command, status=2)
    assert json.loads(call(tmp_path, *command, "--score", "p"))["GAUC"] == 0.75
    assert json.loads(call(tmp_path, *command, "--score", "p", "--group", "page"))["GAUC"] == 1


def test_evaluate_averages_over_ties_and_warns_if_asked_to_keep_the_order_of_rows(tmp_path):
    (tmp_path / "s.csv").write_text("user,label,score\na,1,0.5\na,0,0.5\n")
    output = call(tmp_path, "assay", "evaluate", "s.csv", "--ties", "row_order")
    assert '"nDCG@5": 1.0' in output and "--ties average" in output
    averaged = json.loads(call(tmp_path, "assay", "evaluate", "s.csv"))
    assert averaged["nDCG@5"] == pytest.approx((1 + 0.6309297535714575) / 2)


def test_inspect_shows_rows_windows_roles_and_notices_and_trains_nothing(tmp_path):
    log = shop_log().rename(columns={"dwell": "[bold]\x1b[2Jdwell"})
    home = make(tmp_path / "home", log.iloc[[0, *range(len(log))]])
    found = json.loads(call(home, "assay", "inspect", "--json"))
    assert (found["rows"], found["users"], found["items"]) == (len(log) + 1, 260, 40)
    assert [(c["header"], c["role"]) for c in found["columns"]][-3:] == [
        ("clicked", "label"),
        ("shelf", "context"),
        (log.columns[-1], "outcome"),
    ]
    output = call(home, "assay", "inspect")
    assert f"Notice: {found['notices'][0]}" in output and f"{found['windows']['valid']['rows']:,}" in output
    assert "[bold]" in output and "\x1b" not in output
    assert not list(home.glob("runs/*/")) and not (home / "out").exists()


def test_a_missing_file(home):
    (home / "logs/log.csv").unlink()
    assert "log.csv" in refusal(home, "run")


def test_an_unknown_params_key(tmp_path):
    assert "runner.sedes: unknown key" in refusal(make(tmp_path / "home", runner={"sedes": 3}), "run")


def test_an_empty_window(tmp_path):
    home = make(tmp_path / "home", shop_log().query("shown_at < 1710115200"))
    assert "test window" in refusal(home, "run")


def test_a_window_with_no_user_of_both_labels(tmp_path):
    log = shop_log()
    log.loc[log["shown_at"] >= 1709942400, "clicked"] = 0
    assert "both labels" in refusal(make(tmp_path / "home", log), "run")


def test_an_edited_scorer_stops_the_agent_and_a_hand_typed_run(home):
    (home / "frozen/scoring/metrics.py").write_text(
        (home / "frozen/scoring/metrics.py").read_text() + "# x\n"
    )
    assert "frozen/scoring/metrics.py has changed" in refusal(home, "run")
    assert "frozen/scoring/metrics.py has changed" in call(home, "dvc", "exp", "run", status=255)


def test_a_missing_key_fails_before_any_training(home):
    assert "GEMINI_API_KEY" in refusal(
        home, "run", "--provider", "gemini", GEMINI_API_KEY="", GOOGLE_API_KEY=""
    )
    assert not (home / ".assay/lab").exists()


def test_a_download_without_git_is_told_what_to_do(home):
    shutil.rmtree(home / ".git")
    assert "git init" in refusal(home, "run")


def test_init_overwrites_nothing_and_run_needs_a_workspace(home, tmp_path):
    assert "already has" in refusal(tmp_path, "init", home)
    assert "assay init" in refusal(tmp_path, "run")
    assert "cannot name a run" in refusal(home, "run", "--name", "../up")


def test_without_a_sandbox_a_language_model_is_refused_before_any_call(tmp_path, monkeypatch):
    monkeypatch.setattr(jail, "level", lambda: jail.UNCONFINED)
    source = Source("command", command="no-such-program")  # its check would fail with another message
    with pytest.raises(AssayError, match=r"a language model writes new ones.*runner\.allow_unconfined"):
        advance(tmp_path, Ledger(tmp_path / "run"), Params(), source, None, Plan())
