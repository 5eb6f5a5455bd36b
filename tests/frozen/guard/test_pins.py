import pytest

from agent import library, workspace
from agent.library import adopt
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.judge import looks
from frozen.paths import CODE
from tests.candidates import candidate


@pytest.fixture
def tree(tmp_path):
    workspace.copy(CODE, tmp_path, [*workspace.PIPELINE, "agent"])
    return tmp_path


@pytest.mark.parametrize(
    ("name", "state"),
    [("frozen/scoring/metrics.py", "has changed"), ("dvc.yaml", "has changed"), ("stages/json.py", "is new")],
)
def test_a_mismatch_names_the_file_until_a_person_pins_it(tree, name, state):
    before = pins.verify(tree)
    (tree / name).write_text("# edited\n")
    with pytest.raises(AssayError, match=f"{name} {state}"):
        pins.verify(tree)
    pins.pin(tree)
    assert pins.verify(tree) != before


def test_missing_pins_fail_closed(tree):
    (tree / pins.MANIFEST).unlink()
    with pytest.raises(AssayError, match="missing or damaged"):
        pins.verify(tree)


def test_only_library_blocks_count_as_shipped():
    assert all(pins.is_shipped(adopt(model)) for model in library.MODELS)
    assert not pins.is_shipped(candidate())


def test_one_edited_block_makes_a_library_model_new_code():
    edited = adopt("linear").model_copy(deep=True)
    edited.blocks["infer"] += "# edited\n"
    assert not pins.is_shipped(edited)


def test_a_test_window_is_scored_once(tmp_path):
    def look(rows, submission, further_look=False, beside=()):
        found = looks.register(tmp_path, rows, submission, further_look, beside)
        return found and (found.number, found.beside)

    assert look("rows", "first", beside=["a"]) == (1, ["a"])
    assert look("rows", "first", beside=["b"]) == (1, ["a"])
    assert look("rows", "second") is None
    assert look("other rows", "second") == (1, [])
    assert look("rows", "second", further_look=True) == (2, [])
    assert look("rows", "second") == (2, [])
