"""A side row that is dated by a day may hold that day's outcomes, so it starts when the day ends."""

import numpy as np
import pandas as pd
import pytest

from tests import known_logs
from tests.frozen.data.logs import clean_log, frozen_log

LOG = clean_log().assign(item_id="a")
DAYS = pd.date_range("2024-03-05", "2024-03-20")
ZONE = "America/New_York"  # whose clocks change on the log's first day
WRITTEN = {
    "text": DAYS.strftime("%Y-%m-%d"),
    "words": DAYS.strftime("%d %b %Y"),
    "compact": DAYS.strftime("%Y%m%d").astype(int),
    "dates": DAYS.date,
    "midnights": DAYS,
    "epoch seconds": [int(day.timestamp()) for day in DAYS.tz_localize(ZONE)],
    "midnights in UTC": DAYS.tz_localize("UTC"),
    "midnights with an offset": DAYS.strftime("%Y-%m-%dT00:00:00+02:00"),
}


def days_behind(folder, since, day=DAYS.day, **keys):
    """For each row of history, its own day of the month less that of the version that it got."""
    pd.DataFrame({"item_id": "a", "since": since, "of_day": day}).to_parquet(folder / "daily.parquet")
    items = {"file": "daily.parquet", "valid_from": "since", "columns": {"of_day": "number"}} | keys
    history = frozen_log(folder, LOG, items=items, time_zone=ZONE).history("test").to_pandas()
    return pd.to_datetime(history["day"], unit="D").dt.day - history["of_day"]


@pytest.mark.parametrize("form", WRITTEN)
def test_a_row_gets_the_version_of_the_day_before(tmp_path, form):
    assert set(days_behind(tmp_path, WRITTEN[form])) == {1}


def test_the_spec_may_say_that_a_date_means_its_start(tmp_path):
    assert set(days_behind(tmp_path, WRITTEN["text"], date_is="start")) == {0}


def test_among_real_times_a_midnight_is_real_and_a_bare_date_is_not(tmp_path):
    earlier = ["2024-02-01 09:30:00", "2024-02-02 17:05:00"]
    days = np.append([0, 0], DAYS.day)
    assert set(days_behind(tmp_path, [*earlier, *DAYS.strftime("%Y-%m-%d 00:00:00")], days)) == {0}
    assert set(days_behind(tmp_path, [*earlier, *WRITTEN["text"]], days)) == {1}


def test_with_acted_the_first_row_of_a_visit_gets_nothing_from_its_own_action(tmp_path):
    log = LOG.assign(user_id=LOG.index // 4, shown_at=LOG["shown_at"].min() + 600 + 2100 * LOG.index)
    versions = pd.DataFrame({"user_id": log["user_id"], "since": log["shown_at"], "row": log.index})
    versions.to_csv(tmp_path / "users.csv", index=False)
    users = {"file": "users.csv", "valid_from": "since", "columns": {"row": "number"}}
    history = frozen_log(tmp_path, log.assign(own=log.index), users=users, time_is="acted").history("test")
    rows = history.to_pandas()
    np.testing.assert_array_equal(rows["row"], (rows["own"] - 1).where(rows["own"] % 4 > 0))


def test_later_versions_and_new_ids_leave_the_digest_as_it_is(tmp_path):
    def digest(*rows):
        prices = pd.DataFrame([(0, "2024-03-02", 5), *rows], columns=["item_id", "since", "price"])
        prices.to_csv(tmp_path / "prices.csv", index=False)
        items = {"file": "prices.csv", "valid_from": "since", "columns": {"price": "number"}}
        return known_logs.frozen(tmp_path, known_logs.coin_tosses(), {"items": items}).manifest.digest

    assert digest() == digest((0, "2024-03-20", 6), (999, "2024-02-01", 7)) != digest((0, "2024-03-04", 6))
