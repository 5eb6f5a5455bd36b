"""A run on a log that production ranked, and someone else's scores beside it."""

import json

import pandas as pd
import pytest

from agent.library import adopt
from tests.e2e.workspaces import call, make
from tests.ranked_log import KEYS, ranked_log, true_lift

pytestmark = pytest.mark.slow
LOG, CHANCE = ranked_log(12_000, shuffled=0.3)
TEST = LOG[LOG["shown_at"] >= 1_710_115_200]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    keys = KEYS | {"guardrails": ["margin"]}
    home = make(tmp_path_factory.mktemp("ranked") / "home", LOG, keys, blocks=adopt("blend"))
    output = call(home, "assay", "run", "--max-experiments", 1)
    assert "% more 'clicked' for each request than your incumbent model (95%: +" in output
    assert "An A/B test would need about" in output and "clearly harms the guardrail 'margin'" in output
    return home


def test_the_lift_is_positive_and_covers_the_truth(home, tmp_path):
    final = json.loads((home / "runs/shop/final.json").read_text())
    lift, scores = final["lift"]["incumbent"], pd.read_csv(home / "runs/shop/submission.csv")["score"]
    assert 0 < lift["low"] < true_lift(TEST, CHANCE, scores) < lift["high"]
    assert final["guardrails"]["margin"]["high"] < 0 and final["position"]["method"] == "shuffled lists"
    assert final["final"]["test"].keys() >= {"primary", "corrected"}
    assert "The chance of being seen" in (home / "runs/shop/report.html").read_text()

    TEST[["user_id", "item_id", "shown_at", "request", "discount"]].to_csv(tmp_path / "rows.csv", index=False)
    call(home, "assay", "predict", tmp_path / "rows.csv", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == (home / "runs/shop/submission.csv").read_bytes()


def test_anyones_scores_are_judged_and_on_test_that_is_a_look(home, tmp_path):
    def scores(split):
        call(home, "assay", "rows", "-o", tmp_path / "rows.csv", "--split", split)
        rows = pd.read_csv(tmp_path / "rows.csv")
        rows.assign(score=-rows["discount"]).to_csv(tmp_path / "scores.csv", index=False)
        return tmp_path / "scores.csv"

    on_valid = json.loads(call(home, "assay", "compare", scores("valid"), "--json"))
    assert on_valid["gains"].keys() >= {"incumbent", "fm_mean", "trees", "run"} and on_valid["look"] is None
    assert on_valid["verdicts"]["run"] == "worse" and on_valid["lift"]["incumbent"]["high"] < 0

    on_test = ["assay", "compare", scores("test"), "--split", "test"]
    assert "--further-look" in call(home, *on_test, status=2)
    output = call(home, *on_test, "--further-look")
    assert "further look, number 2" in output and "cannot vouch" in output and "The latest run  " in output
