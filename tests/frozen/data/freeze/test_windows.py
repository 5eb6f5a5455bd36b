from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

from frozen.errors import AssayError
from tests.frozen.data.logs import MARCH_10, clean_log, frozen_log, on_days

LOG = clean_log(6000, users=150)
SIX_HOURS = LOG.assign(shown_at=MARCH_10 + 8 * 3600 + (LOG.shown_at - MARCH_10) // 40 + LOG.dwell % 90)


def at(hour, minute=0):
    return datetime(2024, 3, 10, hour, minute, tzinfo=UTC)


def seconds(table):
    return sorted(table["time"].to_numpy() // 1000)


def stamped(start, end):
    return sorted(time for time in SIX_HOURS.shown_at if start.timestamp() <= time < end.timestamp())


def test_a_six_hour_log_is_cut_by_times(tmp_path):
    split = {"valid": "2024-03-10 12:30", "test": "2024-03-10T14:15:00+01:00"}
    data = frozen_log(tmp_path, SIX_HOURS, split=split, folds=["2024-03-10 11:00"], embargo="20m")
    assert seconds(data.history("fold1")) == stamped(at(0), at(10, 40))
    assert seconds(data.rows("fold1")) == stamped(at(11), at(12, 30))
    assert seconds(data.history("valid")) == stamped(at(0), at(12, 10))
    assert seconds(data.rows("valid")) == stamped(at(12, 30), at(13, 15))
    assert seconds(data.rows("test")) == stamped(at(13, 15), at(23))


def test_a_six_hour_log_gets_folds_and_its_times_follow_the_zone(tmp_path):
    split = {"valid": "2024-03-10 21:30", "test": "2024-03-10 22:15"}
    windows = frozen_log(tmp_path, SIX_HOURS, split=split, time_zone="Asia/Tokyo").manifest.windows
    assert [window.start for window in windows.values()] == [
        at(10, 15),
        at(11),
        at(11, 45),
        at(12, 30),
        at(13, 15),
    ]


def test_an_embargo_of_hours_applies_to_a_split_by_days(tmp_path):
    data = frozen_log(tmp_path, LOG, embargo="2h")
    assert seconds(data.history("valid"))[-1] == MARCH_10 + 6 * 86_400 - 3 * 3600
    assert len(data.rows("valid")) == on_days(LOG, 16, 18).sum()


def test_a_relative_split_counts_back_from_the_end_and_records_what_it_meant(tmp_path):
    relative = frozen_log(tmp_path / "a", LOG, split={"valid": "-4d", "test": "-2d"}).manifest
    assert (relative.windows["valid"].start, relative.windows["test"].start) == (
        date(2024, 3, 16),
        date(2024, 3, 18),
    )
    assert relative.digest == frozen_log(tmp_path / "b", LOG).manifest.digest

    hours = frozen_log(tmp_path / "c", SIX_HOURS, split={"valid": "-2h", "test": "-1h"}).manifest
    assert (hours.windows["valid"].start, hours.windows["test"].start) == (at(12), at(13))
    with pytest.raises(AssayError, match=r"must rise.*2024-03-18, 2024-03-16"):
        frozen_log(tmp_path / "d", LOG, split={"valid": "-2d", "test": "-4d"})


@pytest.mark.parametrize("trickle", [0, 1])
def test_a_gap_before_validation_still_gives_folds(tmp_path, trickle):
    """The log pauses for twenty days, with no row or with one a day."""
    late = LOG.shown_at >= MARCH_10 + 8 * 86_400
    log = LOG.assign(shown_at=LOG.shown_at + 20 * 86_400 * late)
    log.loc[: 20 * trickle - 1, "shown_at"] = [MARCH_10 + day * 86_400 for day in range(8, 8 + 20 * trickle)]
    valid = date(2024, 3, 18) + timedelta(20)
    data = frozen_log(tmp_path, log, split={"valid": valid, "test": valid + timedelta(1)})
    assert data.folds == ["fold1", "fold2", "fold3"]
    assert all(data.manifest.windows[fold].rows > 500 for fold in data.folds)


def test_a_relative_split_counts_real_hours_when_the_clocks_go_back(tmp_path):
    shift = int(datetime(2024, 10, 27, 3, tzinfo=UTC).timestamp() - at(14).timestamp())
    log = SIX_HOURS.assign(shown_at=SIX_HOURS.shown_at + shift)
    data = frozen_log(tmp_path, log, split={"valid": "-3h", "test": "-2h"}, time_zone="Europe/Berlin")
    assert seconds(data.rows("valid")) == [time + shift for time in stamped(at(11), at(12))]


def across_the_repeated_hour(form):
    """Six hours in Berlin, where 02:00 to 03:00 comes twice. The second pass begins at 01:00 UTC."""
    shift = int(datetime(2024, 10, 26, 21, tzinfo=UTC).timestamp() - at(8).timestamp())
    moments = pd.to_datetime(SIX_HOURS.shown_at + shift, unit="s", utc=True)
    return SIX_HOURS.assign(shown_at=moments.dt.tz_convert("Europe/Berlin").dt.strftime(form)), moments


@pytest.mark.parametrize(
    ("form", "test", "first_in_utc"),
    [
        ("%Y-%m-%d %H:%M:%S", "2024-10-27 02:00", "00:00"),
        ("%Y-%m-%d %H:%M:%S", "2024-10-27 03:00", "02:00"),
        ("%Y-%m-%d %H:%M:%S%z", "2024-10-27 02:30+01:00", "01:30"),
    ],
)
def test_a_cut_by_the_repeated_hour_keeps_every_row_on_its_side(tmp_path, form, test, first_in_utc):
    log, moments = across_the_repeated_hour(form)
    split = {"valid": "2024-10-27 01:00", "test": test}
    window = frozen_log(tmp_path, log, split=split, folds=[], time_zone="Europe/Berlin").manifest.windows[
        "test"
    ]
    assert window.rows == (moments >= f"2024-10-27 {first_in_utc}Z").sum() == len(log) - window.history_rows


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("2024-10-27 02:30", "comes twice"),
        ("2025-03-30 02:30", "never comes"),
        ("2024-10-27 02:30+02:00", "either side"),
        ("-2h", "either side"),
    ],
)
def test_a_cut_that_the_change_of_clocks_makes_unclear_is_refused(tmp_path, test, message):
    log, _ = across_the_repeated_hour("%Y-%m-%d %H:%M:%S")
    log = log[log.shown_at < "2024-10-27 04"]
    with pytest.raises(AssayError, match=message):
        frozen_log(
            tmp_path, log, split={"valid": "2024-10-27 01:00", "test": test}, time_zone="Europe/Berlin"
        )


def test_a_log_that_ends_in_the_repeated_hour_keeps_its_last_rows(tmp_path):
    log, moments = across_the_repeated_hour("%Y-%m-%d %H:%M:%S%z")
    log, split = log[moments < "2024-10-27 01:40Z"], {"valid": "2024-10-27 01:00", "test": "-1h"}
    data = frozen_log(tmp_path, log, split=split, folds=[], time_zone="Europe/Berlin")
    assert len(data.history("test")) + len(data.rows("test")) == data.manifest.rows == len(log)
