import json
import shutil

import pandas as pd
import pytest

from agent.record.ledger import Ledger
from agent.replay.carry_over import carry_over
from frozen import journal
from frozen.judge.looks import looks, retests
from tests import known_logs
from tests.agent.record import ledgers
from tests.candidates import shop_log

LOG = shop_log(users=60)
ONE_MORE_ROW = pd.concat([LOG, LOG[LOG["shown_at"] == LOG["shown_at"].max()].assign(item_id="new")])


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    """The log frozen with a test window between two days of March."""

    def freeze(test, end, log=LOG, **keys):
        split = {"valid": f"2024-03-{test - 2:02}", "test": f"2024-03-{test:02}", "end": f"2024-03-{end:02}"}
        return known_logs.frozen(tmp_path_factory.mktemp("log"), log, {"split": split, "folds": [], **keys})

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


def add_old_run(home, data):
    start = ledgers.started(home / "made-up").start.model_copy(update={"manifest": data.manifest})
    Ledger(home / "runs/old").append(start)
    carry_over(home)


@pytest.mark.parametrize("made_by", ["this version", "0.1.0"])
@pytest.mark.parametrize("change", [{"end": 13, "log": ONE_MORE_ROW}, {"end": 12}])
def test_another_row_or_an_earlier_end_is_still_a_further_look(tmp_path, window, made_by, change):
    first = window(10, 13)
    if made_by == "0.1.0":
        looks.note(tmp_path, first.manifest.test_key, "first")
        add_old_run(tmp_path, first)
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


SPELT = LOG.assign(
    shown_at=pd.to_datetime(LOG["shown_at"], unit="s").astype(str),
    logged_at=LOG["shown_at"] + 7,
    account=LOG["user_id"] + "@shop",
    sku="sku" + LOG["item_id"].astype(str),
)


@pytest.fixture(scope="module")
def spelt(window):
    return window(10, 13, SPELT)


def as_0_2_0_left_it(home, data, has_run):
    [line] = map(json.loads, (home / looks.LOOKS).read_text().splitlines())
    del line["period"]
    (home / looks.LOOKS).write_text(json.dumps(line) + "\n")
    shutil.rmtree(home / journal.SHARED)
    if has_run:
        add_old_run(home, data)


@pytest.mark.parametrize(
    "keys",
    [
        {"time_zone": "Asia/Kolkata"},
        {"time_zone": "America/New_York", "name": "another"},
        {"user": "account"},
        {"item": "sku"},
        {"time": "logged_at"},
    ],
)
def test_a_spec_that_reads_the_same_rows_otherwise_gets_no_first_look(tmp_path, window, spelt, keys):
    changed = window(10, 13, SPELT, **keys)
    assert changed.manifest.test_key != spelt.manifest.test_key
    for made_by in ["this version", "a run of 0.2.0"] + ["compare in 0.2.0"] * ("time_zone" in keys):
        home = tmp_path / made_by
        home.mkdir()
        looks.register(home, spelt, "first", False)
        if made_by != "this version":
            as_0_2_0_left_it(home, spelt, has_run="run" in made_by)
        assert looks.register(home, changed, "second", False)[0] is None, made_by
        assert looks.register(home, changed, "second", True)[0].number == 2


def test_newer_days_in_another_zone_and_another_log_still_get_a_first_look(tmp_path, window):
    looks.register(tmp_path, window(9, 11, SPELT), "first", False)
    strangers = LOG.assign(user_id=LOG["user_id"] + "x").iloc[5:]
    for data in (window(11, 13, SPELT, time_zone="Asia/Tokyo"), window(9, 11, strangers)):
        look, overlap = looks.register(tmp_path, data, "second", False)
        assert (look.number, overlap.share) == (1, 0)


def test_a_retest_is_disclosed_and_uses_up_no_look(tmp_path, window):
    earlier, later = window(9, 11), window(11, 13)
    assert len(retests.register(tmp_path, later, "shop")) == 1
    assert "An earlier retest, of shop, scored 100.0%" in retests.register(tmp_path, later, "other")[1]
    assert looks.register(tmp_path, earlier, "first", False)[1].notices() == []

    look, overlap = looks.register(tmp_path, later, "second", False)
    assert look.number == 1 and "2 earlier retests, of shop, other, scored 100.0%" in overlap.notices()[0]
    retests.register(tmp_path, later, "afterwards")
    assert looks.register(tmp_path, later, "second", False)[1].notices() == overlap.notices()
