"""The lowest versions that pyproject.toml allows. `make test-lowest` installs them and runs this."""

from importlib import metadata

import pytest
from packaging.specifiers import SpecifierSet

from agent.library import adopt
from tests.e2e.workspaces import call, make, shown
from tests.lowest import lowest_versions

pytestmark = pytest.mark.lowest


def test_the_lowest_versions_are_the_ones_in_use():
    for name, version in lowest_versions().items():
        assert metadata.version(name) in SpecifierSet(f"=={version}"), name


def test_a_hand_typed_experiment_is_judged(tmp_path):
    trees = adopt("gbdt")
    home = make(tmp_path / "home", blocks=trees, model=trees.params)
    call(home, "dvc", "exp", "run", "--name", "trees")
    assert shown(home)["trees"]["verdict"] == "confirmed"
