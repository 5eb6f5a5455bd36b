"""A log that grows by a week: retest, and the same command again."""

import json

import numpy as np
import pandas as pd
import pytest

import assay
from agent.library import adopt
from agent.record.ledger import Ledger
from agent.shipping import previous
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec import saved_spec
from frozen.errors import AssayError
from frozen.finalize import submission
from frozen.finalize.previous import PreviousScores
from frozen.judge.looks import looks
from frozen.params import Runner
from tests.e2e.workspaces import call, make

pytestmark = pytest.mark.slow
START, DAY = 1_709_251_200, 86_400
SPEC = {"split": {"valid": "-6d", "test": "-3d"}, "folds": ["-9d"], "incumbent": "production"}
SPEC |= {"context": {"shelf": "category", "price": "number", "list_price": "number"}, "group": "request"}


def three_weeks():
    """Discounts sell throughout. In the third week the shelves' appeal is reversed, and prices double."""
    rng = np.random.default_rng(0)
    request = np.repeat(np.arange(2800), 5)
    second, size = np.sort(rng.integers(21 * DAY, size=2800))[request], len(request)
    is_late, item, shelf = second >= 14 * DAY, rng.integers(60, size=size), rng.integers(3, size=size)
    list_price, share = rng.lognormal(3, 0.6, size) * (1 + is_late), rng.uniform(0.5, 1, size)
    quality = rng.normal(0, 0.5, 60)[item]
    appeal = quality - 4 * share + 0.7 * np.where(is_late, 2 - shelf, shelf) + 1.5
    return pd.DataFrame(
        {
            **{"request": request, "user_id": rng.integers(400, size=2800)[request], "item_id": item},
            **{
                "shown_at": START + second,
                "shelf": shelf,
                "list_price": list_price,
                "price": list_price * share,
            },
            "production": quality + rng.normal(0, 0.5, size),
            "clicked": (rng.logistic(size=size) < appeal).astype(int),
        }
    )


def frozen_again(run, folder):
    freeze(saved_spec.load(run), folder)
    return Dataset(folder)


def test_a_week_later_the_model_is_retested_and_the_same_command_starts_from_it(tmp_path, monkeypatch):
    log = three_weeks()
    home = make(tmp_path / "home", log[log.shown_at < START + 14 * DAY], SPEC, adopt("linear"))
    weekly = {"workspace": home, "from_": "latest", "max_experiments": 2}
    first = assay.run("logs/dataset.yaml", **weekly)
    assert (
        first.name == "shop"
        and "price" in first.findings["text"][0]
        and "previous" not in first.final["gains"]
    )
    assert "no rows after the test window" in call(home, "assay", "retest", status=2)

    log.to_csv(home / "logs/log.csv", index=False)
    found = json.loads(call(home, "assay", "retest", "--dataset", "logs/dataset.yaml", "--json"))
    assert (
        found["rows"]
        == (log.shown_at >= START + 14 * DAY).sum()
        == sum(each["rows"] for each in found["periods"])
    )
    assert found["drifted"] == ["price", "list_price"] and {"refit", "trees", "fm_mean"} <= set(
        found["gains"]
    )
    assert found["gains"]["incumbent"]["high"] < found["gains_on_test"]["incumbent"]["low"]
    assert "These columns have drifted: 'price', 'list_price'." in call(home, "assay", "retest", "shop")

    assert "This retest is recorded" in found["notices"][-1]

    second = assay.run("logs/dataset.yaml", **weekly)
    assert (second.name, second.final["previous"], second.final["look"]) == ("shop-2024-03-19", "shop", 1)
    assert second.final["gains"]["previous"]["low"] > 0
    assert any("2 earlier retests, of shop, scored 100.0%" in each for each in second.final["notices"])
    assert second.decision == second.final["decision"] and second.decision["advice"] == "test"
    inherited = second.experiments.query("change == 'inherited'")
    assert inherited["candidate"][0] == next(iter(first.final["portfolio"]["members"]))
    assert any("price" in str(each.params["model"]) for each in Ledger(second.folder).experiments)
    assert "beats the model of the run shop" in (second.folder / "report.html").read_text()
    assert "verified: identical" in call(home, "assay", "verify", second.name, "--experiment", "final")

    # The gate goes by the model that was exported, and only on rows which that has not learnt from.
    ledger, data = Ledger(second.folder), frozen_again(second.folder, tmp_path / "frozen")

    def gate_after_a_refit(days):
        log[log.shown_at < START + days * DAY].to_csv(home / "logs/log.csv", index=False)
        call(home, "assay", "export", "shop", "-o", tmp_path / "model", "--refit")
        log.to_csv(home / "logs/log.csv", index=False)
        monkeypatch.setenv("ASSAY_HOME", str(home))
        scores = PreviousScores.declared(previous.score_test_rows(home, Runner(), ledger, data))
        look = looks.note(tmp_path, "test", "submission", previous=scores.sha256)
        return scores.compare(data, submission.read(second.folder / "submission.csv", data, "test"), look, {})

    gain, [notice] = gate_after_a_refit(19)
    assert gain.high < second.final["gains"]["previous"]["low"]
    assert "up to 2024-03-20, so the comparison with it is on the 68% of the rows" in notice
    with pytest.raises(AssayError, match="leaves no list to compare"):
        gate_after_a_refit(21)

    with pytest.raises(assay.AssayError, match="no dataset spec") as raised:
        assay.run("missing.yaml", workspace=home)
    assert raised.value.exit_code == 2
