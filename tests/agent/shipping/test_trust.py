import pytest

from agent.shipping import trust
from frozen.data.spec import saved_spec
from frozen.errors import AssayError
from tests.agent.shipping.runs import trained, write_spec


@pytest.fixture
def model(tmp_path):
    """The audit suspected `shelf`, and the judge the clock."""
    model = trained(tmp_path, suspects=["shelf"])
    model.final.suspects = ["shown_at"]
    return model


def test_a_model_with_no_suspect_is_cleared_as_it_is_and_needs_no_spec(tmp_path):
    model = trained(tmp_path)
    (tmp_path / "dataset.yaml").unlink()
    (model.folder / saved_spec.FILE).unlink()
    assert trust.cleared(model) is model


def test_the_refusal_names_each_untrusted_suspect_and_the_spec_to_edit(model):
    assert trust.untrusted(model) == ["shown_at", "shelf"]
    write_spec(model.home, trusted=["shown_at"])
    with pytest.raises(AssayError, match=r"fitted with 'shelf', which .* `trusted` in dataset\.yaml"):
        trust.cleared(model)


def test_another_data_sets_spec_vouches_for_nothing_and_the_saved_one_does(model):
    write_spec(model.home, name="another", trusted=["shelf", "shown_at"])
    with pytest.raises(AssayError, match=r"`trusted` in runs/shop/dataset\.yaml"):
        trust.cleared(model)

    with (model.folder / saved_spec.FILE).open("a") as file:
        file.write("trusted: [shelf, shown_at]\n")
    assert trust.untrusted(model) == []


def test_a_cleared_model_gets_a_new_decision_and_the_runs_own_result_is_unchanged(model):
    write_spec(model.home, trusted=["shelf", "shown_at"])
    cleared = trust.cleared(model)
    assert (cleared.final.suspects, cleared.manifest.suspects) == ([], [])
    assert cleared.final.decision.advice == "test"
    assert model.ledger.decision.advice == "check"
