"""No block can tell how long an action took, with `time_is: acted` or without the order of times."""

import numpy as np
import pandas as pd
import pytest

from frozen.data.dataset import ablation
from frozen.data.freeze.rows import read_rows
from frozen.data.freeze.window_rows import write_rows
from frozen.data.spec.spec import load_spec
from tests import known_logs

LOG, ACTED = known_logs.played(longest_minutes=240)
EVENING = LOG.index // 8
QUICK = LOG.assign(shown_at=(LOG["shown_at"].groupby(EVENING).transform("min") - 7200) // 86_400 * 86_400)
QUICK["shown_at"] += 22 * 3600 + LOG.index % 8
SPLIT = {"split": {"valid": "2024-03-07", "test": "2024-03-10"}, "folds": []}


@pytest.mark.parametrize("keys", [{}, {"group": "page", "time_zone": "Europe/Paris"}], ids=str)
def test_blocks_get_the_same_rows_however_long_the_actions_took(tmp_path, keys):
    """Many of the slow evenings run past midnight. A first play that does so belongs to the next day."""
    starts_on_time = (LOG["shown_at"].groupby(EVENING).transform("min") % 86_400).between(75_600, 82_000)
    slow, quick = (
        known_logs.frozen(
            tmp_path / name, log.assign(page=log.index // 4)[starts_on_time], ACTED | SPLIT | keys
        )
        for name, log in (("slow", LOG), ("quick", QUICK))
    )
    assert slow.history("test").equals(quick.history("test")) and slow.rows("test").equals(quick.rows("test"))


def test_windows_are_cut_by_the_day_in_the_log(tmp_path):
    data = known_logs.frozen(tmp_path, LOG, ACTED)
    for name, window in data.manifest.windows.items():
        assert (len(data.rows(name)), len(data.history(name))) == (window.rows, window.history_rows)


def test_candidates_get_one_time_whatever_the_second_of_the_clock(tmp_path):
    known_logs.frozen(tmp_path, LOG, ACTED)
    times = set()
    for now in (1_710_331_200, 1_710_331_207):
        candidates = pd.DataFrame({"user_id": 1, "item_id": range(30), "shown_at": now, "shelf": 0})
        candidates.to_csv(tmp_path / "now.csv", index=False)
        rows, _ = read_rows(load_spec(tmp_path / "dataset.yaml"), tmp_path / "now.csv", {})
        times.update(rows["time"].to_pylist())
    assert len(times) == 1


def test_on_a_clock_of_minutes_a_visit_has_no_order(tmp_path):
    log = LOG.assign(shown_at=LOG["shown_at"] // 60 * 60, item_id=LOG.index % 60, evening=EVENING)
    history = known_logs.frozen(tmp_path, log, ACTED | SPLIT).history("test").to_pandas()
    assert (history.groupby("evening")["time"].nunique() == 1).all()


def test_a_user_who_never_pauses_still_moves_through_the_days(tmp_path):
    log = known_logs.coin_tosses().assign(user_id="guest")
    history = known_logs.frozen(tmp_path, log, ACTED | {"group": "visit"}).history("test")
    assert len(set(history["day"].to_pylist())) == 9


def test_without_the_order_of_times_a_whole_evening_has_one_time_and_day(tmp_path):
    history = known_logs.frozen(tmp_path, LOG.assign(evening=EVENING), SPLIT).history("test")
    blinded, places = ablation.table(history, ablation.CLOCK)
    rows = blinded.to_pandas()
    assert (rows.groupby("evening")[["time", "day"]].nunique() == 1).all(axis=None)
    assert rows["time"].is_monotonic_increasing
    np.testing.assert_array_equal(rows["item"].to_numpy()[places], history["item"])


def test_the_rows_for_another_model_have_one_time_for_each_users_day(tmp_path):
    known_logs.frozen(tmp_path, LOG, ACTED)
    write_rows(load_spec(tmp_path / "dataset.yaml"), "valid", tmp_path / "rows.csv", for_outsiders=True)
    rows = pd.read_csv(tmp_path / "rows.csv")
    times = rows.groupby(["user_id", rows["shown_at"] // 86_400])["shown_at"]
    assert times.size().max() > 1 and times.nunique().max() == 1
