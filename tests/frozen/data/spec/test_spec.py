import json

import pytest

from frozen.data.spec.layout import baseline_fields
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from tests.frozen.data.logs import write_spec


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "log.csv").touch()
    return tmp_path


def test_paths_are_absolute_but_stay_out_of_the_portable_form(folder):
    spec = write_spec(folder, items={"file": "log.csv", "columns": {}})
    assert spec.files() == [folder / "log.csv"] * 2
    assert folder.name not in json.dumps(spec.portable())
    assert (spec.ties, spec.refit) == ("average", True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"lable": "x"}, "lable: unknown key"),
        ({"label": None}, "label: needs a value"),
        ({"log": "gone.csv"}, "gone.csv, but there is no such file"),
        ({"log": ["log.csv", "*.csv"]}, "twice"),
        ({"split": {"valid": "2024-03-18", "test": "2024-03-16"}}, "dates must rise"),
        ({"context": {"clicked": "number"}}, "'clicked' is the label"),
        ({"encoding": "zip"}, "encoding: Python knows no text encoding named 'zip'"),
        ({"embargo": "soon"}, "embargo: 'soon' is not a duration"),
        ({"split": {"valid": "16/03/2024", "test": "-2d"}}, "split.valid: '16/03/2024' is not like"),
        ({"label": {"column": "x", "at_least": 1, "one_of": "a"}}, "not both"),
        ({"incumbent": "item_id"}, "'item_id' is the incumbent"),
        ({"baseline_fields": ["dwell"]}, "baseline_fields: 'dwell'"),
    ],
)
def test_a_bad_spec_gives_its_cause(folder, keys, cause):
    with pytest.raises(AssayError, match=cause):
        baseline_fields(write_spec(folder, **keys))


@pytest.mark.parametrize("text", ["a: [", "", "split: {valid: 2024-13-45}"])
def test_a_file_that_is_no_spec_is_named(tmp_path, text):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(AssayError, match=r"bad\.yaml"):
        load_spec(tmp_path / "bad.yaml")


def test_a_key_given_twice_is_refused_by_its_line(tmp_path):
    (tmp_path / "twice.yaml").write_text("label: clicked\nlabel: bought\n")
    with pytest.raises(AssayError, match=r'line 2 .*duplicate key "label"'):
        load_spec(tmp_path / "twice.yaml")
