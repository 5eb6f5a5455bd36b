import numpy as np
import pandas as pd
import pytest

from frozen.data.dataset.bins import Bins, coarsened

EVERYONE = np.arange(10_000)


def sizes(values, count, users=None):
    """By name, the rows in each bin. Each row is its own user's, unless `users` says otherwise."""
    values = np.asarray(values, float)
    users = EVERYONE[: len(values)] if users is None else users
    return {name: rows.sum() for name, rows in Bins.of_numbers(values, users, count).shown(users).items()}


@pytest.mark.parametrize("users", [19, 20])
def test_a_cell_needs_twenty_users_however_many_rows_it_has(users):
    owners = np.concatenate([np.arange(5000) % users, 100 + np.arange(500)])
    values = np.repeat([7, 9], [5000, 500])
    assert ("seven" in Bins.of_keys(values, {7: "seven"}).shown(owners)) == (users == 20)
    assert sizes(values, 8, owners) == ({"7": 5000, "9": 500} if users == 20 else {"any value": 5500})


def test_the_end_ranges_are_open_and_the_edges_round():
    incomes = np.append(30_000 + 37 * np.arange(399), 1_234_567)
    assert sizes(incomes, 3) == {"under 35,000": 136, "35,000 to 39,999": 135, "40,000 or more": 129}
    assert sizes(np.linspace(0, 1, 1001), 2) == {"under 0.5": 500, "0.5 or more": 501}


def test_a_common_value_stands_alone_and_a_missing_one_is_in_no_range():
    values = np.repeat([0, 1, 2, 3, 1500, 2500, np.nan], [300, 30, 30, 30, 50, 40, 100])
    assert sizes(values, 2) == {"0": 300, "over 0": 180}
    assert sizes(np.repeat([48.81, 48.82], 20), 2) == {"48.81": 20, "48.82": 20}
    assert sizes(np.repeat([0, 5, 10], 20), 4) == {"0": 20, "5": 20, "10 or more": 20}
    assert sizes(np.full(100, np.nan), 4) == {}


def test_a_heavy_users_number_is_no_edge_and_no_bin():
    users = np.append(np.arange(300), np.full(700, 150))
    assert sizes(30_001 + 37 * users, 4, users) == {"under 35,500": 149, "35,500 or more": 851}


def test_crossed_bins_leave_out_a_row_that_either_does():
    first, second = Bins(np.array([0, 1, 2, 1]), ["a", "b"]), Bins(np.array([0, 0, 0, 1]), ["x"])
    crossed = first.crossed(second, " & ")
    assert (crossed.names, crossed.index.tolist()) == (["a & x", "b & x"], [0, 1, 2, 2])
    assert crossed.plus("rest", np.array([True, False, False, True])).index.tolist() == [0, 1, 3, 2]


@pytest.mark.parametrize("seed", range(20))
def test_twenty_users_hold_every_coarsened_value_and_every_bin(seed):
    rng = np.random.default_rng(seed)
    users = np.append(np.arange(20), rng.zipf(1.3, rng.integers(1, 3000)))
    values = np.round(rng.standard_cauchy(len(users)), seed % 4)
    values = pd.Series(values).groupby(users).transform("first").to_numpy() if seed % 2 else values

    coarse = coarsened(values, users)
    assert pd.Series(users).groupby(coarse, dropna=False).nunique().min() >= 20
    assert (np.diff(coarse[np.argsort(values)]) >= 0).all()
    assert sum(sizes(values, 8, users).values()) == len(values)


def test_no_outlier_moves_a_coarsened_value():
    incomes = 30_000 + 37 * np.arange(100.0)
    for top in (34_000, 1_234_567, 1e300):
        coarse = coarsened(np.append(incomes, top), EVERYONE[:101])
        assert np.unique(coarse).tolist() == [30_400, 31_000, 31_800, 32_600, 33_300]


def test_many_users_keep_a_fine_resolution_and_their_common_values():
    values = np.random.default_rng(0).uniform(0, 100, 10_000)
    assert np.abs(coarsened(values, EVERYONE) - values).max() < 0.5

    common = np.repeat([1 / 3, 36.5, 1_234_567], [20, 9960, 20])
    np.testing.assert_array_equal(coarsened(common, EVERYONE), common)


def test_under_twenty_users_have_no_values():
    values, users = np.arange(1000.0), np.arange(1000) % 19
    assert np.isnan(coarsened(values, users)).all() and sizes(values, 4, users) == {}
