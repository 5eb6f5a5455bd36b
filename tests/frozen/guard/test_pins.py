import pytest

from agent import library, workspace
from agent.library import adopt, block_files
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.guard import pins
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
    pins.pin(tree, library.block_files(tree))
    assert pins.verify(tree) != before


def test_a_simulator_may_be_edited_without_pinning_it(tree):
    before = pins.verify(tree)
    (tree / "frozen/data/presets/simulators/shop.py").write_text("# edited\n")
    assert pins.verify(tree) == before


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


def test_the_librarys_blocks_are_the_released_ones():
    released = (CODE / pins.RELEASED).read_text().split()
    assert sorted(map(sha256_file, block_files(CODE))) == released, "run `make release-blocks`"
