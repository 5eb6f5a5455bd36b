from datetime import date

import pytest

from agent.shipping import exported
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.guard import pins
from frozen.records.portfolio import Blend
from tests.agent.shipping.runs import trained

TESTED_UNTIL, REFITTED_UNTIL = date(2024, 3, 8), date(2024, 3, 13)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(exported, "head", lambda home: "today")
    write_atomic(tmp_path / "fits/models/member.bin", b"fitted again")
    return trained(tmp_path)


@pytest.fixture
def single(model):
    name, member = next(iter(model.portfolio.members.items()))
    return Blend(fusion="score", members={name: member})


def test_a_model_that_was_never_exported_is_recalled_as_it_was_tested(model):
    assert not exported.exists(model.folder)
    assert exported.recall(model) == (model, TESTED_UNTIL)


def test_a_single_member_is_recalled_with_the_runs_own_fit(model, single):
    exported.remember(model, single, model.home / "fits", None)
    shipped, history_end = exported.recall(model)
    assert exported.exists(model.folder) and len(model.portfolio.members) == 2
    assert shipped.portfolio.members == single.members
    assert (shipped.folder, shipped.pins, history_end) == (model.folder, model.pins, TESTED_UNTIL)


def test_a_refit_is_recalled_with_its_own_fit_code_and_history(model, single):
    exported.remember(model, single, model.home / "fits", REFITTED_UNTIL)
    shipped, history_end = exported.recall(model)
    assert (shipped.folder / "models/member.bin").read_bytes() == b"fitted again"
    assert (shipped.pins, shipped.commit, history_end) == (pins.digest(), "today", REFITTED_UNTIL)


def test_a_later_export_leaves_nothing_of_an_earlier_refit(model, single):
    exported.remember(model, single, model.home / "fits", REFITTED_UNTIL)
    exported.remember(model, single, model.home / "fits", None)
    assert [path.name for path in (model.folder / exported.FOLDER).iterdir()] == [exported.FILE]
    assert exported.recall(model)[1] == TESTED_UNTIL


def test_a_damaged_record_is_named(model):
    write_atomic(model.folder / exported.FOLDER / exported.FILE, b"{")
    with pytest.raises(AssayError, match=r"runs/shop/exported/exported\.json is damaged"):
        exported.recall(model)
