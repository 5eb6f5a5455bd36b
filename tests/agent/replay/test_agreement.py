import pytest

from agent.record import provenance
from agent.replay.agreement import Agreement, Difference
from tests.agent.record.ledgers import started

RECORDED = {"valid": {"primary": 0.55}, "predictions": {"valid": "aaa"}}


def test_on_the_same_machine_the_last_bit_counts(tmp_path):
    agreement = Agreement(started(tmp_path).start.model_copy(update={"machine": provenance.machine()}))
    agreement.check("step", RECORDED, RECORDED)
    assert str(agreement) == "identical"
    with pytest.raises(Difference, match=r"step: predictions\.valid was aaa and is now bbb"):
        agreement.check("step", RECORDED, RECORDED | {"predictions": {"valid": "bbb"}})


def test_on_another_machine_the_tolerance_applies_and_is_stated(tmp_path):
    agreement = Agreement(started(tmp_path).start)
    agreement.check("step", RECORDED, {"valid": {"primary": 0.551}, "predictions": {"valid": "bbb"}})
    assert str(agreement) == "within 0.0020, as allowed on another machine"
    with pytest.raises(Difference, match=r"valid\.primary was 0\.55 and is now 0\.553"):
        agreement.check("step", RECORDED, RECORDED | {"valid": {"primary": 0.553}})
