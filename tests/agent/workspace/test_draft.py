import re

import pandas as pd
import pytest
from ruamel.yaml import YAML

from agent.workspace.draft import draft_spec
from frozen.data.freeze import freeze
from frozen.data.spec import load_spec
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
    path.write_text(re.sub(r"(?m)^label:.*\n", "", path.read_text()).replace(f"# {choice}", choice))
    manifest = freeze(load_spec(path), tmp_path / "frozen")
    assert (manifest.rows, len(manifest.windows)) == (rows, 5)
