import numpy as np
import pandas as pd
import pytest

from frozen import kit
from frozen.errors import AssayError
from tests import known_logs
from tests.candidates import shop_log


@pytest.mark.parametrize(
    ("case", "name", "header"),
    [
        (known_logs.strong_column, "distance", "distance"),
        (known_logs.declared_outcome, "seconds", "seconds"),
        (known_logs.stamped_at_click, "time", "shown_at"),
    ],
)
def test_a_suspect_is_named_unless_it_is_trusted(tmp_path, case, name, header):
    log, keys = case()
    doubted = known_logs.frozen(tmp_path / "doubted", log, keys).manifest
    assert doubted.suspects == [name]
    assert sum(repr(header) in notice for notice in doubted.notices) == 1

    trusted = known_logs.frozen(tmp_path / "trusted", log, keys | {"trusted": [header]}).manifest
    assert (trusted.suspects, trusted.trusted) == ([], [name])
    assert not any(repr(header) in notice for notice in trusted.notices)


def test_a_leak_in_one_word_entry_or_component_is_found(tmp_path):
    log, rng = known_logs.coin_tosses(), np.random.default_rng(0)
    words = [" ".join(f"w{word}" for word in row) for row in rng.integers(500, size=(len(log), 6))]
    plain = rng.normal(size=(len(log), 12)).round(2)
    leaky = plain + 2 * np.outer(log["clicked"], np.arange(12) == 7)

    log["plain_text"], log["text"] = words, words + log["clicked"].map({0: " w1", 1: " bought"})
    log["entries"] = log["text"].str.replace(" ", "|")
    log["plain_vector"], log["vector"] = ([" ".join(map(str, row)) for row in x] for x in (plain, leaky))
    kinds = {"plain_text": "text", "text": "text", "entries": "list"}
    kinds |= {"plain_vector": "vector", "vector": "vector"}
    found = known_logs.frozen(tmp_path, log, {"context": kinds, "group": "visit"}).manifest.suspects
    assert sorted(found) == ["entries", "text", "vector"]


@pytest.mark.parametrize(
    ("dated", "hours_later", "is_suspect"),
    [({}, 0, False), ({}, 30, True), ({"as_of": "2024-02-01"}, 30, False), ({"valid_from": "at"}, 0, False)],
)
def test_a_side_column_that_is_dated_before_its_rows_is_no_suspect(tmp_path, dated, hours_later, is_suspect):
    """Only fresh articles are read. A time that follows its rows is not one of publication."""
    log = known_logs.coin_tosses().assign(item_id=lambda log: log.index)
    published = log["shown_at"] - 3600 * np.where(log["clicked"], 1, 50) + 3600 * hours_later
    pd.DataFrame({"item_id": log["item_id"], "at": published}).to_csv(tmp_path / "articles.csv", index=False)
    items = {"file": "articles.csv", "columns": {"at": "time"}} | dated
    manifest = known_logs.frozen(tmp_path, log, {"items": items, "group": "visit"}).manifest
    assert (manifest.suspects, manifest.trusted) == ((["at"], []) if is_suspect else ([], ["at"]))


def test_an_ordinary_useful_column_is_no_suspect(shop):
    assert (shop.manifest.suspects, shop.manifest.together, shop.manifest.resampled) == (
        [],
        "timestamp",
        "user",
    )


def test_only_a_declared_column_can_be_trusted(tmp_path):
    with pytest.raises(AssayError, match="trusted: 'dwell' is neither"):
        known_logs.frozen(tmp_path, shop_log(), {"trusted": ["dwell"]})


@pytest.mark.parametrize("tick", [60, 3600, 86_400])
def test_on_a_coarse_clock_the_kit_counts_no_row_with_the_same_timestamp(tmp_path, tick):
    data = known_logs.frozen(tmp_path, *known_logs.coarse_clock(tick))
    assert data.manifest.together == "none" and "too coarse" in " ".join(data.manifest.notices)

    rows = data.schema.mark(data.rows("valid").to_pandas())
    x = kit.sessions(rows)
    is_first_showing = rows["time"] == rows.groupby(["user", "day", "item"])["time"].transform("min")
    assert not x["session burst"].any() and not x["session repeats"][is_first_showing].any()


def test_on_a_coarse_clock_a_declared_request_is_still_seen_together(tmp_path):
    log = known_logs.visits().drop_duplicates(["visit", "item_id"])
    log["shown_at"] = log["shown_at"] // 86_400 * 86_400
    assert known_logs.frozen(tmp_path, log, {"group": "visit"}).manifest.together == "list"


def test_with_one_user_lists_are_resampled_and_a_notice_says_so(tmp_path):
    data = known_logs.frozen(tmp_path, *known_logs.one_user())
    assert "lists are resampled" in " ".join(data.manifest.notices)
    assert len(data.lists("valid").users) == data.manifest.windows["valid"].lists > 100


def test_a_log_whose_users_never_return_is_all_cold(tmp_path):
    log = known_logs.visits()
    cold = known_logs.frozen(tmp_path, log.assign(user_id=log["visit"]), {}).manifest.profile.cold
    assert cold == {"user": 1, "item": 0}


def test_the_kits_metric_has_the_specs_cut_off(tmp_path):
    data = known_logs.frozen(tmp_path, shop_log(), {"k": 1})
    history = data.schema.mark(data.history("test").to_pandas())
    rows = history[history["day"] >= history["day"].max() - 1]
    scores = np.random.default_rng(0).random(len(rows))
    assert kit.metric(rows)(scores) == pytest.approx(data.lists("valid").evaluate(scores).primary)
