"""Logs in the shapes that people have: each gives the clean log, a notice, or a message with the cure."""

import gzip
import json
import re

import duckdb
import numpy as np
import pandas as pd
import pytest

from frozen.data.freeze.rows import read_rows
from frozen.errors import AssayError
from frozen.paths import CODE
from tests.frozen.data.logs import clean_log, frozen_log, write_spec

LOG = (
    clean_log().drop_duplicates(["user_id", "item_id", "shown_at"]).sort_values("shown_at", ignore_index=True)
)
TIMES = pd.to_datetime(LOG.shown_at, unit="s")
KEYS = ["user_id", "item_id", "shown_at", "clicked"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return frozen_log(tmp_path_factory.mktemp("clean"), LOG)


def notices(data):
    return " ".join(data.manifest.notices)


def labelled(data):
    return data.history("test", ["user", "item", "time", "label"]).to_pydict()


@pytest.mark.parametrize("separator", ["\t", "::", "\x01"])
def test_a_file_with_no_header_needs_the_names(clean, tmp_path, separator):
    lines = (separator.join(map(str, row)) + "\n" for row in LOG.values)
    (tmp_path / "log.csv").write_text("".join(lines))
    with pytest.raises(AssayError, match="`header`"):
        frozen_log(tmp_path)
    assert frozen_log(tmp_path, header=list(LOG), separator=separator).manifest.files == clean.manifest.files


def test_rows_to_score_may_bring_the_header_that_the_log_lacks(tmp_path):
    LOG[:3].drop(columns="clicked").to_csv(tmp_path / "log.csv", index=False)
    rows, _ = read_rows(write_spec(tmp_path, header=list(LOG)), tmp_path / "log.csv", {})
    assert sorted(rows["price"].to_pylist()) == sorted(LOG.price[:3])


@pytest.mark.parametrize("name", ["log.jsonl", "log.ndjson.gz", "log.json"])
def test_json_lines_equal_the_csv(clean, tmp_path, name):
    LOG.to_json(tmp_path / name, orient="records", lines=name != "log.json")
    assert frozen_log(tmp_path, log=name).manifest.files == clean.manifest.files


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_partitioned_folder_has_the_columns_in_its_paths(clean, tmp_path, suffix):
    for (day, city), part in LOG.groupby([TIMES.dt.date, "city"]):
        folder = tmp_path / "events" / f"dt={day}" / f"city={city.replace(' ', '%20')}"
        folder.mkdir(parents=True)
        getattr(part.drop(columns="city"), f"to_{suffix}")(folder / f"part-0.{suffix}", index=False)
        (folder / f".part-0.{suffix}.crc").write_bytes(b"crc")
    (tmp_path / "events/_SUCCESS").touch()
    data = frozen_log(tmp_path, log="events", day="dt")
    assert data.history("test").equals(clean.history("test")) and data.rows("test").equals(clean.rows("test"))


def test_a_quoted_word_loses_no_part_of_a_log(clean, tmp_path):
    for number in range(3):
        part = LOG[number::3].assign(city="Plain", title="Thing")
        part.iloc[0, -1] = '"Blue" Kettle' if number == 1 else "Thing"
        part.to_csv(tmp_path / f"part-{number}.tsv", sep="\t", index=False, quoting=3)
    assert labelled(frozen_log(tmp_path, log="part-*.tsv")) == labelled(clean)


def test_a_part_with_no_rows_gets_a_notice(tmp_path):
    LOG[:0].to_csv(tmp_path / "more.csv", index=False)
    assert "have no rows, such as more.csv" in notices(frozen_log(tmp_path, LOG, log="*.csv"))


def test_words_and_votes_are_labels(clean, tmp_path):
    words = LOG.assign(clicked=np.where(LOG.clicked, np.where(LOG.dwell % 2, "cart", "Purchase"), "view"))
    with pytest.raises(AssayError, match="one_of"):
        frozen_log(tmp_path, words)
    data = frozen_log(tmp_path, words, label={"column": "clicked", "one_of": ["cart", "purchase", "by"]})
    assert labelled(data) == labelled(clean) and "`one_of` lists 'by'" in notices(data)

    assert (
        frozen_log(tmp_path, LOG.assign(clicked=2 * LOG.clicked - 1)).manifest.files == clean.manifest.files
    )
    with pytest.raises(AssayError, match="both -1 and 0"):
        frozen_log(tmp_path, LOG.assign(clicked=LOG.dwell % 3 - 1))


@pytest.mark.parametrize("positives", [LOG.query("clicked == 1"), LOG.drop(columns="clicked")])
def test_positives_alone_are_told_what_is_missing(tmp_path, positives):
    with pytest.raises(AssayError, match="shown and not chosen"):
        frozen_log(tmp_path, positives)


@pytest.mark.parametrize("blank", ["", "NULL", "\\N"])
def test_each_anonymous_list_is_a_cold_user(tmp_path, blank):
    session = LOG.shown_at // 43_200
    log = LOG.assign(session=session, user_id=LOG.user_id.mask(session % 2 == 0, blank))
    data = frozen_log(tmp_path, log, group="session")
    truth, anonymous = data.truth("valid"), np.array(data.ids("valid")["user"].to_pylist()) == blank

    assert len(set(truth.user[anonymous])) == len(set(truth.group[anonymous])) == 2
    assert not np.isin(truth.user[anonymous], data.history("valid")["user"]).any()
    assert (data.manifest.rows, data.manifest.users) == (len(LOG), 12)
    assert f"{(session % 2 == 0).sum()} rows have no user" in notices(data)
    assert "`group`" in notices(frozen_log(tmp_path, log))


def test_whole_floats_match_integers(tmp_path):
    log = LOG.assign(user_id=LOG.user_id.str[1:].astype(int))
    whole = frozen_log(tmp_path, log).manifest.files
    floats = log.astype({"user_id": float})
    floats.to_parquet(tmp_path / "log.parquet")
    floats.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    assert frozen_log(tmp_path, log="log.parquet").manifest.files == whole
    assert frozen_log(tmp_path, log="log.jsonl").manifest.files == whole

    floats.assign(user_id=floats.user_id + 2**60).to_parquet(tmp_path / "log.parquet")
    with pytest.raises(AssayError, match="lost their last digits"):
        frozen_log(tmp_path, log="log.parquet")


def test_duplicates_are_counted_and_dropped_only_on_request(clean, tmp_path):
    messy = pd.concat([LOG, LOG[::10], *[LOG[-1:]] * 30], ignore_index=True)
    messy.to_csv(tmp_path / "log.csv")  # with its unnamed index
    assert f"{len(messy) - len(LOG)} rows are duplicates" in notices(frozen_log(tmp_path))
    assert "duplicate" not in notices(frozen_log(tmp_path, duplicates="keep")) + notices(clean)
    assert frozen_log(tmp_path, duplicates="drop").manifest.files == clean.manifest.files

    differing = pd.concat([LOG, LOG.assign(dwell=-1)])
    assert frozen_log(tmp_path, differing, duplicates="drop").manifest.files == clean.manifest.files
    elsewhere = pd.concat([LOG, LOG.assign(city="Oslo")])
    assert frozen_log(tmp_path, elsewhere, duplicates="drop").manifest.rows == len(elsewhere)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl"])
def test_an_exact_header_wins_and_two_loose_ones_are_refused(tmp_path, name):
    log = LOG.assign(Rating=1 + 4 * LOG.clicked, rating=3.3)
    log.to_parquet(tmp_path / "log.parquet")
    log.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    history = frozen_log(tmp_path, log, log=name, context={"rating": "number"}).history("valid").to_pandas()
    assert set(history.rating) == {3.3} and (history.outcome_rating == 1 + 4 * history.label).all()
    with pytest.raises(AssayError, match=r"could mean any of the columns \['Rating', 'rating'\]"):
        frozen_log(tmp_path, log=name, context={"RATING": "number"})


def test_the_label_cannot_be_declared_under_another_spelling(tmp_path):
    with pytest.raises(AssayError, match="'clicked' is the label"):
        frozen_log(tmp_path, LOG, context={"Clicked": "number"})


@pytest.mark.parametrize("separator", [" ", "^"])
def test_a_list_with_another_separator_needs_the_key(tmp_path, separator):
    def frozen(between, **keys):
        return frozen_log(
            tmp_path, LOG.assign(seen=LOG.item_id + between + LOG.user_id), context={"seen": "list"}, **keys
        )

    assert "`list_separator`" in notices(frozen(separator))
    assert frozen(separator, list_separator=separator).manifest.files == frozen("|").manifest.files


def converted(folder, number, monkeypatch):
    """The log that a recipe in the manual makes."""
    monkeypatch.chdir(folder)
    duckdb.connect().sql(
        re.findall(r"```sql\n(.*?)```", (CODE / "docs/your-own-log.md").read_text(), re.S)[number]
    )
    return frozen_log(folder, log="log.parquet", label="label", context={})


def test_a_stream_of_events_is_merged_as_the_recipe_does_it(clean, tmp_path, monkeypatch):
    views = LOG[KEYS[:2]].assign(event_time=TIMES, event_type="view", user_session=LOG.user_id)
    carts = views[LOG.clicked == 1].assign(event_type="cart", event_time=TIMES + pd.Timedelta("20s"))
    events = pd.concat([views, carts]).rename(columns={"item_id": "product_id"})
    events.to_csv(tmp_path / "events.csv", index=False)

    keys = {"item": "product_id", "time": "event_time", "label": {"column": "event_type", "one_of": "cart"}}
    merged = frozen_log(tmp_path, events, context={}, **keys)
    assert labelled(merged) == labelled(clean) and f"{len(carts)} rows repeat an earlier" in notices(merged)
    assert "repeat" not in notices(clean)
    assert labelled(converted(tmp_path, 0, monkeypatch)) == labelled(clean)


def test_json_events_are_told_what_a_row_is_and_the_recipe_mends_them(clean, tmp_path, monkeypatch):
    events = []
    for (user, time), shown in LOG.groupby(["user_id", "shown_at"]):
        key, both = f"{user}-{time}", {"user": user, "timestamp": str(time)}
        events.append(
            {"event": "ranking", "id": key, **both, "items": [{"id": item} for item in shown.item_id]}
        )
        clicked = shown.item_id[shown.clicked == 1]
        events += [
            {"event": "interaction", "id": item, "ranking": key, **both, "item": item} for item in clicked
        ]
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))

    keys = {"user": "user", "time": "timestamp", "label": {"column": "event", "one_of": "interaction"}}
    for item in ("item", "items", "item_id"):
        with pytest.raises(AssayError, match="One row must be one item"):
            frozen_log(tmp_path, log="events.jsonl", item=item, context={}, **keys)
    assert labelled(converted(tmp_path, 1, monkeypatch)) == labelled(clean)


def test_packed_lists_are_told_what_a_row_is_and_the_recipe_mends_them(clean, tmp_path, monkeypatch):
    entries = LOG.assign(
        entry=LOG.item_id + "-" + LOG.clicked.astype(str), time=TIMES.dt.strftime("%m/%d/%Y %I:%M:%S %p")
    )
    packed = entries.groupby(["user_id", "time"]).entry.agg(" ".join).reset_index()
    packed.insert(2, "history", "0001 0002")
    packed.to_csv(tmp_path / "behaviors.tsv", sep="\t", header=False)

    header = ["request", "user_id", "shown_at", "history", "impressions"]
    keys = {"log": "behaviors.tsv", "header": header, "time_format": "%m/%d/%Y %I:%M:%S %p", "context": {}}
    for item, label in (
        ("impressions", "impressions"),
        ("impressions", "clicked"),
        ("history", "impressions"),
    ):
        with pytest.raises(AssayError, match="One row must be one item"):
            frozen_log(tmp_path, item=item, label=label, **keys)
    assert labelled(converted(tmp_path, 2, monkeypatch)) == labelled(clean)


def test_what_spark_leaves_in_a_folder_adds_no_row(clean, tmp_path):
    (tmp_path / "events/_temporary").mkdir(parents=True)
    for name in ("part-0.parquet", "_temporary/part-0.parquet"):
        LOG.assign(shown_at=TIMES).to_parquet(tmp_path / "events" / name, flavor="spark")
    (tmp_path / "events/part-1.csv.gz").write_bytes(gzip.compress(b""))
    for log in ("events", "events/*", "events/**/*.parquet"):
        data = frozen_log(tmp_path, log=log, time_zone="Europe/Lisbon" if "*" in log else "Africa/Lagos")
        assert data.manifest.rows == len(LOG)
        assert data.history("valid")["time"][0] == clean.history("valid")["time"][0]

    (tmp_path / "events/_delta_log").mkdir()
    with pytest.raises(AssayError, match="Delta"):
        frozen_log(tmp_path, log="events")


def test_a_json_part_may_have_no_suffix_and_lack_a_key(tmp_path):
    LOG[:5].drop(columns="price").to_json(tmp_path / "part-0", orient="records", lines=True)
    LOG[5:].to_json(tmp_path / "part-1", orient="records", lines=True)
    assert frozen_log(tmp_path, log="part-*").history("valid").to_pandas().price.isna().sum() == 5
