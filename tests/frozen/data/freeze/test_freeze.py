import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from frozen.contracts import KEYS
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.freeze.rows import read_rows
from frozen.data.presets.presets import kuairand_spec
from frozen.data.presets.simulators.kuairand import Size, simulate
from frozen.data.read import kinds
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from tests.frozen.data.logs import MARCH_10, clean_log, code, frozen_log, on_days, write_spec

LOG = clean_log().assign(prod=np.arange(400) / 7)
LOG = pd.concat([LOG, LOG[:100]], ignore_index=True)  # Exact duplicates, as real logs have.
ITEMS = {"file": "items.csv", "columns": {"tags": "list", "price": "number", "brand": "category"}}


def shop(folder, log=LOG, items="0001,a|b,2.5,acme\n0002,,,\n", **keys):
    folder.mkdir(exist_ok=True)
    (folder / "items.csv").write_text("item_id,tags,price,brand\n" + items)
    return frozen_log(folder, log, **{"items": ITEMS, "incumbent": "prod"} | keys)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("shop"))


@pytest.mark.parametrize(("window", "days"), [("valid", (16, 18)), ("test", (18, 20))])
def test_rows_truth_and_ids_line_up_with_the_file(data, window, days):
    rows, truth, ids = data.rows(window).to_pandas(), data.truth(window), data.ids(window).to_pandas()
    raw = LOG[on_days(LOG, *days)].iloc[truth.row_id]
    assert sorted(truth.row_id) == list(range(on_days(LOG, *days).sum()))
    assert ids.values.tolist() == [
        list(row) for row in zip(truth.row_id, raw.user_id, raw.item_id, strict=True)
    ]
    assert rows.user.tolist() == rows.group.tolist() == truth.user.tolist() == [code(u) for u in raw.user_id]
    assert rows.time.tolist() == sorted(rows.time) == (raw.shown_at * 1000).tolist()
    assert truth.label.tolist() == raw.clicked.tolist()
    assert truth.incumbent.tolist() == raw["prod"].tolist()


def test_rows_to_score_carry_no_outcomes(data):
    declared = [*KEYS, "price", "city", "tags", "item_price", "brand"]
    assert data.rows("valid").column_names == data.rows("test").column_names == declared
    assert data.history("valid").column_names == [*declared, "label", "dwell"]
    for column in ("label", "dwell", "row_id", "incumbent", "raw_user"):
        with pytest.raises(KeyError):
            data.rows("valid", [column])


def test_side_tables_are_joined_and_gaps_are_marked(data):
    history = data.history("valid").to_pandas()
    known = history.item == code("0001")
    assert {(tuple(r.tags), r.item_price, r.brand) for r in history[known].itertuples()} == {
        ((code("a"), code("b")), 2.5, code("acme"))
    }
    rest = history[~known]
    assert (rest.tags.map(len).max(), rest.item_price.count(), rest.brand.max()) == (0, 0, 0)
    profile = data.manifest.profile
    assert profile.positive_rate == pytest.approx(history.label.mean())
    assert (profile.columns["tags"].distinct, profile.columns["city"].distinct) == (2, 3)
    assert profile.columns["brand"].missing == pytest.approx(1 - known.mean())


def test_values_outside_the_sample_are_hashed_the_same(data, tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "HASH_SAMPLE", 1)
    assert shop(tmp_path).manifest.files == data.manifest.files


def test_test_outcomes_change_nothing_but_the_sealed_file(data, tmp_path):
    test = on_days(LOG, 18, 20)
    scrambled = LOG.assign(clicked=LOG.clicked ^ test, dwell=LOG.dwell.astype(str).mask(test, "text"))
    before, after = data.manifest.model_dump(), shop(tmp_path, scrambled).manifest.model_dump()
    assert before["files"].pop("test-labels.parquet") != after["files"].pop("test-labels.parquet")
    assert before == after


def test_file_order_does_not_reach_the_rows(data, tmp_path):
    resorted = shop(tmp_path, LOG.sort_values("clicked", ascending=False))
    assert resorted.rows("valid", KEYS).equals(data.rows("valid", KEYS))
    assert resorted.manifest.test_key == data.manifest.test_key


def test_exact_ties_do_not_keep_positives_first(tmp_path):
    pairs = clean_log(2000, users=500)
    data = frozen_log(
        tmp_path, pd.concat([pairs.assign(clicked=1), pairs.assign(clicked=0)]).sort_index(kind="stable")
    )
    first = data.history("test").to_pandas().groupby(["user", "item", "time"]).label.first()
    assert first.mean() == pytest.approx(0.5, abs=0.04)


def test_new_rows_are_read_exactly_like_frozen_rows(data, tmp_path):
    LOG[on_days(LOG, 18, 20)].drop(columns=["clicked", "dwell", "prod"]).to_csv(
        tmp_path / "new.csv", index=False
    )
    rows, ids = read_rows(load_spec(data.path.parent / "dataset.yaml"), tmp_path / "new.csv", {})
    pd.testing.assert_frame_equal(rows.to_pandas(), data.rows("test").to_pandas())
    assert ids.to_pydict() == data.ids("test").to_pydict()


def test_history_honours_refit_and_the_embargo(data, tmp_path):
    strict = shop(tmp_path, refit=False, embargo=2, folds=[date(2024, 3, 15)])
    assert len(data.history("test")) == on_days(LOG, 10, 18).sum()
    assert len(strict.history("test")) == len(strict.history("valid")) == on_days(LOG, 10, 14).sum()
    assert len(strict.history("fold1")) == on_days(LOG, 10, 13).sum()
    assert len(strict.rows("fold1")) == on_days(LOG, 15, 16).sum()
    assert strict.manifest.digest != data.manifest.digest


def test_days_follow_the_time_zone_and_stop_at_the_end(tmp_path):
    split = {"valid": "2024-03-14", "test": "2024-03-16", "end": "2024-03-18"}
    times = shop(tmp_path, time_zone="Asia/Shanghai", split=split).rows("test")["time"].to_numpy() // 1000
    start = MARCH_10 + 6 * 86_400 - 8 * 3600
    assert times.tolist() == sorted(t for t in LOG.shown_at if start <= t < start + 2 * 86_400)


def test_lists_can_be_requests_and_names_never_collide(tmp_path):
    log = LOG.assign(request=np.arange(len(LOG)) % 2, time=3, label="x", Group=4)
    data = frozen_log(tmp_path, log, group="request", context={"time": "number", "Group": "category"})
    truth = data.truth("valid")
    lists = log[on_days(log, 16, 18)].iloc[truth.row_id].groupby(["user_id", "request"]).ngroup()
    assert len(set(zip(lists, truth.group, strict=True))) == len(set(truth.group)) == lists.nunique()
    assert data.schema.names() == ["context_time", "context_group"]
    assert data.schema.outcomes["outcome_label"] == "category"


def test_notices_name_few_folds_undated_tables_and_suspicious_columns(data, tmp_path):
    assert data.folds == []
    assert data.manifest.unverified == ["items.csv"]
    notices = " ".join(data.manifest.notices)
    assert "so it has 0" in notices and "items.csv is unverified" in notices and "suspiciously" not in notices
    leaky = shop(tmp_path, LOG.assign(price=LOG.price + 9000 * LOG.clicked), items="1,,,\n")
    assert "'price' predicts the label suspiciously well" in " ".join(leaky.manifest.notices)
    assert "only 0% of rows" in " ".join(leaky.manifest.notices)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"split": {"valid": "2024-03-16", "test": "2024-04-01"}}, "test window.*empty.*to 2024-03-19"),
        ({"split": {"valid": "2024-03-10", "test": "2024-03-18"}}, "training window is empty"),
        ({"label": {"column": "dwell", "at_least": 999}}, "No user in the valid window.*both labels"),
        ({"time_zone": "Mars"}, "time_zone: 'Mars'"),
        ({"time_format": "%Q"}, "time_format"),
    ],
)
def test_an_unusable_window_gives_its_cause(tmp_path, keys, cause):
    with pytest.raises(AssayError, match=cause):
        frozen_log(tmp_path, LOG, **keys)


def test_a_side_table_with_a_duplicate_key_or_a_late_date_is_refused(tmp_path):
    with pytest.raises(AssayError, match=r"items\.csv.*duplicate key '0001'"):
        shop(tmp_path, items="0001,,,\n0001,,,\n")
    with pytest.raises(AssayError, match=r"items\.csv is dated 2024-03-15.*fold1"):
        frozen_log(shop(tmp_path).path.parent, items=ITEMS | {"as_of": "2024-03-15"}, folds=["2024-03-14"])


def test_an_edited_file_is_named(tmp_path):
    data = frozen_log(tmp_path, LOG)
    data.verify()
    (data.path / "test-labels.parquet").write_bytes(b"edited")
    with pytest.raises(AssayError, match=r"test-labels\.parquet"):
        data.verify()
    assert len(data.rows("test")) and len(data.history("test"))  # Neither opens the sealed file.


def test_a_stage_loads_no_heavy_library(data):
    script = f"""import sys, pathlib
from frozen.data.dataset.dataset import Dataset
from frozen.data.presets import presets
folder = pathlib.Path({str(data.path)!r})
presets.resolve("dataset.yaml", folder.parent), Dataset(folder).truth("valid")
print(sorted({{"duckdb", "pandas", "scipy", "pooch"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.slow
def test_history_matches_an_independent_rebuild_of_the_real_log(real_data, tmp_path):
    spec = load_spec(real_data / "kuairand-pure-14d/dataset.yaml")
    windows = freeze(spec, tmp_path).windows
    valid, data = windows["valid"], Dataset(tmp_path)
    assert (valid.history_rows, valid.rows, windows["test"].rows) == (115_574, 56_097, 28_431)
    assert (valid.users, valid.mixed_lists, valid.overlap, len(data.folds)) == (16_776, 6_619, 71, 3)
    raw = pd.read_csv(spec.log[0])
    for column in ("user_id", "video_id"):
        raw[column] = raw[column].map({value: code(str(value)) for value in raw[column].unique()})
    for name in [*data.folds, "valid"]:
        past = raw[raw.date < int(f"{windows[name].start:%Y%m%d}")]
        history = data.history(name, ["time", "user", "item", "label"]).to_pandas()
        assert (np.diff(history.time) < 0).sum() == 0
        expected = past[["time_ms", "user_id", "video_id", "long_view"]].values.tolist()
        assert sorted(history.values.tolist()) == sorted(expected)


@pytest.mark.slow
@pytest.mark.long
def test_a_log_larger_than_the_memory_cap_freezes_to_the_same_bytes(tmp_path):
    simulate(tmp_path, Size(5_000, 2_000, (1_200_000, 20_000, 20_000), 1_000), seed=0)
    spec = kuairand_spec(tmp_path)
    capped = freeze(spec, tmp_path / "capped", memory_mb=200)
    assert Dataset(tmp_path / "capped").history("valid").nbytes > 250e6
    assert capped == freeze(spec, tmp_path / "roomy")


@pytest.mark.slow
def test_millions_of_distinct_values_freeze_under_the_memory_cap(tmp_path):
    ids = np.char.zfill(np.arange(3_000_000).astype(str), 4)
    pd.DataFrame({"item_id": ids, "brand": ids}).to_csv(tmp_path / "items.csv", index=False)
    LOG.to_csv(tmp_path / "log.csv", index=False)
    spec = write_spec(tmp_path, items={"file": "items.csv", "columns": {"brand": "category"}})
    freeze(spec, tmp_path / "capped", memory_mb=200)
    history = Dataset(tmp_path / "capped").history("valid")
    assert history["brand"].equals(history["item"])
