import json

import pandas as pd
import pytest

from frozen.judge import looks
from tests import known_logs
from tests.candidates import shop_log

LOG = shop_log(users=60)
ONE_MORE_ROW = pd.concat([LOG, LOG[LOG["shown_at"] == LOG["shown_at"].max()].assign(item_id="new")])


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    """The log frozen with a test window between two days of March."""

    def freeze(test, end, log=LOG):
        split = {"valid": f"2024-03-{test - 2:02}", "test": f"2024-03-{test:02}", "end": f"2024-03-{end:02}"}
        return known_logs.frozen(tmp_path_factory.mktemp("log"), log, {"split": split, "folds": []})

    return freeze


def test_a_test_window_is_scored_once(tmp_path, window):
    def look(data, submission, further_look=False, beside=()):
        found, _ = looks.register(tmp_path, data, submission, further_look, beside)
        return found and (found.number, found.beside)

    earlier, later = window(9, 11), window(11, 13)
    assert look(earlier, "first", beside=["a"]) == (1, ["a"])
    assert look(earlier, "first", beside=["b"]) == (1, ["a"])
    assert look(earlier, "second") is None
    assert look(later, "second") == (1, [])
    assert look(earlier, "second", further_look=True) == (2, [])
    assert look(earlier, "second") == (2, [])


@pytest.mark.parametrize("made_by", ["this version", "0.1.0"])
@pytest.mark.parametrize("change", [{"end": 13, "log": ONE_MORE_ROW}, {"end": 12}])
def test_another_row_or_an_earlier_end_is_still_a_further_look(tmp_path, window, made_by, change):
    first = window(10, 13)
    if made_by == "0.1.0":
        looks.note(tmp_path, first.manifest.test_key, "first")
        (tmp_path / "runs/old").mkdir()
        start = {"manifest": first.manifest.model_dump(mode="json")}
        (tmp_path / "runs/old/ledger.jsonl").write_text(json.dumps(start) + "\n")
    else:
        looks.register(tmp_path, first, "first", False)

    changed = window(10, **change)
    assert changed.manifest.test_key != first.manifest.test_key
    assert looks.register(tmp_path, changed, "second", False)[0] is None
    look, overlap = looks.register(tmp_path, changed, "second", True)
    assert (look.number, overlap.left_out) == (2, {})


def test_a_window_that_moved_by_a_day_is_scored_on_its_new_day_and_again_so_on_a_replay(tmp_path, window):
    looks.register(tmp_path, window(10, 12), "monday", False)
    tuesday = window(11, 13)
    day = tuesday.rows("test")["day"].to_numpy()
    for _ in range(2):
        look, overlap = looks.register(tmp_path, tuesday, "tuesday", False)
        assert look.number == 1
        assert overlap.left_out["test"].tolist() == (day == day.min()).tolist()
    assert overlap.notices() == [
        f"Earlier looks scored {overlap.share:.1%} of this test window's rows, so every test figure here is "
        "for the other rows."
    ]
    assert looks.register(tmp_path, tuesday, "another", False)[0] is None


def test_test_rows_that_an_earlier_run_learnt_from_get_a_notice(tmp_path, window):
    looks.register(tmp_path, window(11, 13), "late", False)
    look, overlap = looks.register(tmp_path, window(8, 10), "early", False)
    assert (look.number, overlap.share) == (1, 0)
    assert "trained or validated on about 100%" in overlap.notices()[0]
