"""The files of an exported folder. test_folder.py scores with one."""

import json

import pytest

from agent.shipping import folder
from frozen.files import write_atomic
from frozen.records.portfolio import Blend
from frozen.serving import bundle
from tests.agent.shipping.runs import trained


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    model = trained(tmp_path_factory.mktemp("home"))
    write_atomic(model.folder / "serving/known.json", b"{}")
    return model


@pytest.fixture(scope="module")
def member(model):
    return next(iter(model.portfolio.members))


@pytest.fixture(scope="module")
def export(model, member):
    """Of one member, which an older version of frozen/ fitted."""
    for name in ("__init__.py", "kit.py", "stage.py"):
        write_atomic(model.home / "older/frozen" / name, b"")
    blend = Blend(fusion="score", members={member: model.portfolio.members[member]})
    folder.write(model.home / "model", model, blend, model.folder, model.home / "older")
    return model.home / "model"


def names(place):
    return {path.name for path in place.iterdir()}


def test_it_holds_only_the_members_of_the_blend(export, member):
    assert (names(export / "models"), names(export / "candidates")) == ({f"{member}.bin"}, {member})


def test_it_holds_what_serving_needs_of_todays_code_and_of_the_code_that_fitted_it(export):
    assert (export / "runtime/frozen/serving/model.py").exists()
    assert not {"judge", "guard", "pins.json"} & names(export / "runtime/frozen")
    assert names(export / "fitted/frozen") == {"__init__.py", "kit.py"}


def test_its_description_has_the_seeds_and_the_members_packages_and_no_path_of_the_workspace(model, export):
    text = (export / bundle.FILE).read_text()
    described = json.loads(text)
    assert (described["format"], described["seeds"], described["spec"]["log"]) == (1, [0, 1, 2], ["log.csv"])
    assert "torch" in described["packages"] and "lightgbm" not in described["packages"]
    assert str(model.home) not in text
