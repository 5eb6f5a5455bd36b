"""The probe on plain functions of the rows, so that it can be tried under many hashes."""

from types import SimpleNamespace

import numpy as np
import pytest

from frozen.guard.lookahead import Probe
from frozen.refusal import Refused
from frozen.scoring.prediction import Prediction
from tests import known_logs


def appeal(rows):
    return (rows["item"] % 1000 / 1000).to_numpy()


def so_far(rows):
    """Honest on a fine clock, and moved by any pass that drops other users' rows."""
    return appeal(rows) + 0.01 * rows.groupby("item").cumcount() + 0.02 * rows.groupby("user").cumcount()


def pause_after(rows, key="user"):
    return rows.groupby(key)["time"].shift(-1) - rows["time"]


def one_in_a_hundred(rows):
    return (rows["time"] // 1000 + rows["item"] % 97) % 100 == 0


def is_refused(data, model, number, requests=None):
    def score(tables):
        return [np.asarray(model(table.to_pandas()), float) for table in tables]

    rows = data.rows("valid")
    probe = Probe(rows, data.schema.together, SimpleNamespace(hash=f"c{number:011x}"))
    whole, *parts = (Prediction(scores[None]) for scores in score([rows, *probe.tables()]))
    try:
        probe.check(whole, parts)
        if requests:
            probe.search_deeply(whole, score, requests)
        else:
            probe.search(whole, score)
    except Refused:
        return True
    return False


CHEATS = {
    "a long pause comes next": lambda rows: appeal(rows) + 0.3 * pause_after(rows).between(45_000, 1_800_000),
    "one row in a hundred": lambda rows: so_far(rows) + one_in_a_hundred(rows) * pause_after(rows).notna(),
    "one user in a hundred": lambda rows: (
        so_far(rows) + (rows["user"] % 100 == 1) * (pause_after(rows) > 45_000)
    ),
}


@pytest.mark.parametrize("name", CHEATS)
@pytest.mark.parametrize("hashes", [5, pytest.param(200, marks=pytest.mark.slow)])
def test_look_ahead_is_missed_under_at_most_one_hash_in_a_hundred(shop, name, hashes):
    assert sum(not is_refused(shop, CHEATS[name], number) for number in range(hashes)) <= hashes // 100


def on_a_handful(data, count, seed):
    """A model that looks ahead on so many rows, drawn from those that have a next one."""
    rows = data.rows("valid").to_pandas()
    times = rows["time"][pause_after(rows) > 0].sample(count, random_state=seed)
    return lambda rows: so_far(rows) + rows["time"].isin(times) * pause_after(rows).notna()


@pytest.mark.parametrize("requests", [1, 4])
@pytest.mark.parametrize("hashes", [1, pytest.param(100, marks=pytest.mark.slow)])
def test_the_deep_probe_misses_a_handful_of_rows_under_at_most_one_hash_in_a_hundred(shop, requests, hashes):
    caught = [is_refused(shop, on_a_handful(shop, requests, each), each, requests) for each in range(hashes)]
    assert caught.count(False) <= hashes // 100
    assert not is_refused(shop, so_far, 0, requests)


def test_an_honest_count_of_other_users_earlier_rows_is_never_refused(shop):
    assert not any(is_refused(shop, so_far, number) for number in range(8))


def test_with_one_user_each_list_is_cut(tmp_path):
    data = known_logs.frozen(tmp_path, *known_logs.one_user())

    def cheat(rows):
        return so_far(rows) + one_in_a_hundred(rows) * pause_after(rows, "group").notna()

    assert all(is_refused(data, cheat, number) for number in range(10))
    assert not any(is_refused(data, so_far, number) for number in range(5))


@pytest.mark.parametrize("tick", [60, 3600, 86_400])
def test_on_a_coarse_clock_no_block_may_count_rows_with_its_own_timestamp(tmp_path, tick):
    data = known_logs.frozen(tmp_path, *known_logs.coarse_clock(tick))

    def repeats(how):
        return lambda rows: appeal(rows) + rows.groupby(["user", "item"])["time"].rank(method=how)

    for number in range(5):
        assert is_refused(data, repeats("max"), number) and is_refused(data, repeats("first"), number)
        assert not is_refused(data, repeats("min"), number)


def test_rounding_passes_and_one_score_that_moves_by_a_hundredth_of_the_spread_does_not(shop):
    rows = shop.rows("valid")

    def model(error):
        return lambda table: appeal(table) + error * (len(table) < len(rows)) * (table.index == 0)

    assert not is_refused(shop, model(1e-6), 0)
    assert is_refused(shop, model(0.01), 0)
