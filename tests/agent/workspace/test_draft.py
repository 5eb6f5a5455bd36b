import re

import pandas as pd
import pytest
from ruamel.yaml import YAML

from agent.workspace.draft import draft_spec
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.simulators import shop
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from tests.frozen.data.logs import clean_log


def drafted(folder, log):
    log.to_csv(folder / "log.csv", index=False)
    draft_spec(folder / "log.csv", folder / "dataset.yaml")
    return (folder / "dataset.yaml").read_text()


def test_a_plain_log_needs_no_choice_and_enables_no_column(tmp_path):
    (tmp_path / "items.csv").write_text("item_id,tags\n0001,a|b\n")
    text = drafted(tmp_path, clean_log())
    spec = load_spec(tmp_path / "dataset.yaml")
    assert (spec.user, spec.item, spec.time, spec.label.column) == (
        "user_id",
        "item_id",
        "shown_at",
        "clicked",
    )
    assert (spec.context, spec.sides()) == ({}, {})
    assert "#  price: number\n#  city: category\n" in text
    assert freeze(spec, tmp_path / "frozen").windows["valid"].history_rows == pytest.approx(280, abs=20)
    (tmp_path / "dataset.yaml").write_text(re.sub(r"(?m)^#(?=items:|  )", "", text))
    assert load_spec(tmp_path / "dataset.yaml").items.columns == {"tags": "list"}


def test_what_the_log_does_not_settle_is_left_open(tmp_path):
    log = clean_log().rename(columns={"user_id": "who"})
    log = log.assign(
        bought=1 - log.clicked, shown_at=pd.to_datetime(log.shown_at, unit="s").dt.strftime("%d/%m/%Y")
    )
    assert "# time_format:" in drafted(tmp_path, log)
    with pytest.raises(AssayError, match="user: needs a value; label: needs a value; split: needs a value"):
        load_spec(tmp_path / "dataset.yaml")


def test_a_header_stays_text(tmp_path):
    text = drafted(tmp_path, clean_log().rename(columns={"city": "x\nrefit: false", "clicked": "no"}))
    assert "refit" not in YAML().load(text)
    assert YAML().load(text)["label"] == "no"


@pytest.mark.parametrize(
    ("log", "choice", "rows"),
    [
        pytest.param(
            "kuairand-pure-14d/log_standard_4_25_to_5_08_pure.csv",
            "label: long_view",
            200_102,
            marks=pytest.mark.slow,
        ),
        ("movietweetings/ratings.csv", "label: {column: rating", 141_695),
    ],
)
def test_a_real_log_freezes_once_its_label_is_chosen(real_data, tmp_path, log, choice, rows):
    path = tmp_path / "dataset.yaml"
    draft_spec(real_data / log, path)
    text = re.sub(r"(?m)^label:.*\n", "", path.read_text()).replace(f"# {choice}", choice)
    # One of KuaiRand's tabs logs its rows twice, so the copies give the label away until `tab` is declared.
    path.write_text(text.replace("#  tab: category", "  tab: category"))
    manifest = freeze(load_spec(path), tmp_path / "frozen")
    assert (manifest.rows, len(manifest.windows)) == (rows, 5)


def test_the_draft_offers_each_kind_and_key_where_it_sees_cause(tmp_path):
    log = clean_log()
    log = log.assign(
        shown_at=log.shown_at.min() + log.index * 50,
        clicked=log.clicked.map({0: "view", 1: "cart"}).mask(log.index < 50, "view"),
        posted=pd.to_datetime(log.shown_at - 999, unit="s"),
        query="red shoe " + log.dwell.map(lambda number: "abcdefgh"[number % 8] + "ijklmnop"[number % 7]),
        taste=[f"0.5 -{number} 2" for number in log.dwell],
        seen=log.item_id + "^" + log.user_id,
    )
    (tmp_path / "prices.csv").write_text("item_id,since,cost\n0001,2024-03-01,3\n0001,2024-03-02,4\n")
    text = drafted(tmp_path, pd.concat([log, log[:1]]))
    for line in (
        "posted: time",
        "query: text",
        "taste: vector",
        "seen: list",
        "valid_from: since",
        "duplicates:",
    ):
        assert line in text

    chosen = re.sub(r"(?m)^label:.*\n", "", text).replace(
        "# label: {column: clicked", "label: {column: clicked"
    )
    chosen = re.sub(r"(?m)^#(?=items:|  (?!clicked))", "", chosen)
    (tmp_path / "dataset.yaml").write_text(chosen)
    manifest = freeze(load_spec(tmp_path / "dataset.yaml"), tmp_path / "frozen")
    assert (manifest.vector_lengths, manifest.profile.columns["seen"].distinct) == ({"taste": 3}, 32)
    assert manifest.windows["valid"].history_rows == pytest.approx(280, abs=3)


def test_a_missing_header_is_noticed_and_loses_no_row(tmp_path):
    log = clean_log()[["user_id", "item_id", "clicked", "shown_at"]]
    (tmp_path / "log.dat").write_text("".join("::".join(map(str, row)) + "\n" for row in log.values))
    assert "no header" in draft_spec(tmp_path / "log.dat", tmp_path / "dataset.yaml")[0]
    text = (tmp_path / "dataset.yaml").read_text()
    (tmp_path / "dataset.yaml").write_text(
        text.replace("\nuser:", "\nuser: column1").replace("\nitem:", "\nitem: column2")
    )
    assert freeze(load_spec(tmp_path / "dataset.yaml"), tmp_path / "frozen").rows == len(log)


def test_a_structs_fields_and_a_time_that_may_be_the_label_are_offered(tmp_path):
    log = clean_log()
    log = log.assign(
        device=[{"city": city, "size": 3} for city in log.city],
        bought_at=log.shown_at.where(log.clicked == 1),
    )
    log.drop(columns="clicked").to_parquet(tmp_path / "log.parquet")
    draft_spec(tmp_path / "log.parquet", tmp_path / "dataset.yaml")
    text = (tmp_path / "dataset.yaml").read_text()
    assert "#  device.city: category\n" in text and "# label: {column: bought_at, filled: true}\n" in text


@pytest.mark.parametrize("has_header", [True, False])
def test_the_draft_quotes_no_row_and_no_value_of_one_person(tmp_path, has_header):
    log = clean_log()
    is_first = log.user_id == log.user_id[0]
    log = log.assign(
        user_id=log.user_id + "@example.com",
        item_id="video",
        shown_at=pd.to_datetime(log.shown_at, unit="s").dt.strftime("%d/%m/%Y %H:%M"),
        ward=is_first.map({True: "Oncology", False: "General"}),
        clicked=log.clicked.map({0: "no", 1: "yes"}),
        phone=5550100 + pd.factorize(log.user_id)[0],
    )
    kept = ["user_id", "item_id", "shown_at", "ward", "clicked", *["phone"] * has_header]
    log[kept].to_csv(tmp_path / "log.csv", index=False, header=has_header)
    draft_spec(tmp_path / "log.csv", tmp_path / "dataset.yaml")
    assert not re.search("example.com|Oncology|55501", (tmp_path / "dataset.yaml").read_text())


def test_roles_come_from_the_values_and_a_confirmed_draft_freezes(tmp_path):
    shop.write(tmp_path, has_sessions=True)
    names = {"product_id": "offer_id", "request_id": "page_view_id", "shuffled": "arm", "position": "place"}
    for name in ("impressions", "products"):
        pd.read_csv(tmp_path / f"{name}.csv").rename(columns=names).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    (tmp_path / "brands.csv").write_text("brand,founded\n" + "".join(f"{each},1.5\n" for each in shop.BRANDS))
    (tmp_path / "new_rows.csv").unlink()

    draft_spec(tmp_path / "impressions.csv", file := tmp_path / "dataset.yaml")
    spec = load_spec(file)
    assert (spec.item, spec.group, spec.label.column) == ("offer_id", "page_view_id", "clicked")
    assert (spec.position, spec.shuffled, spec.incumbent) == ("place", "arm", "production_score")
    assert (list(spec.context), spec.sides(), spec.feedback) == (["session_id", "page", "device"], {}, None)

    file.write_text(re.sub(r"(?m)^#(?=\w|  )", "", file.read_text()))
    confirmed = load_spec(file)
    assert "price" in confirmed.context and "revenue" not in confirmed.context
    assert [(table.key, table.columns) for table in confirmed.tables] == [("brand", {"founded": "number"})]
    assert freeze(confirmed, tmp_path / "frozen").ranking.curve.method == "shuffled lists"
