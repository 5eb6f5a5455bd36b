"""Fits on one history share what `ctx.share` made, and no candidate can use that to move another's scores."""

import json

import pytest

from agent.library import adopt
from frozen.params import Runner
from frozen.training.executor import FitRequest
from frozen.training.fit_caches import ScanCache
from frozen.training.queue import Queue
from tests.candidates import candidate

RUNNER = Runner()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    return tmp_path


def test_a_second_model_takes_the_first_ones_scan_and_scores_as_it_would_have(shop, home):
    [alone] = Queue(shop, RUNNER).fit([FitRequest(adopt("additive"), "valid")])
    [again] = Queue(shop, RUNNER).fit([FitRequest(adopt("additive"), "valid")])
    assert again.predictions["valid"].hash == alone.predictions["valid"].hash

    [file] = home.glob(".assay/store/*/shared/*.json")
    shared = json.loads(file.read_text())
    planted = {"text": "planted", "columns": [], "gain": 0.5, "expression": ["weekday"]}
    shared["scan for 20"]["finds"] = [planted]
    file.write_text(json.dumps(shared))

    on_valid, on_fold = Queue(shop, RUNNER).fit(
        [FitRequest(adopt("forest"), window) for window in ("valid", "fold1")]
    )
    assert [finding.text for finding in on_valid.findings] == ["planted"]
    assert "planted" not in [finding.text for finding in on_fold.findings]


def test_blocks_that_were_not_shipped_leave_nothing(shop):
    sharer = candidate(fit='ctx.share("rows", lambda: len(history))')
    [fitted] = Queue(shop, RUNNER).fit([FitRequest(sharer, "valid")])
    assert fitted.shared == {"rows": shop.manifest.windows["valid"].history_rows}
    assert ScanCache(shop, RUNNER).get(sharer, "valid") == {}
