from types import SimpleNamespace

import pytest

from agent.record import provenance
from agent.replay.agreement import Agreement, Difference
from frozen.records.comparison import Lift
from tests.agent.record.ledgers import add, finish, started

RECORDED = {"valid": {"primary": 0.55}, "predictions": {"valid": "aaa"}}


def test_on_the_same_machine_the_last_bit_counts(tmp_path):
    start = started(tmp_path).start.model_copy(update={"machine": provenance.machine()})
    agreement = Agreement(start, start.yardsticks)
    agreement.check("step", RECORDED, RECORDED)
    assert str(agreement) == "identical"
    with pytest.raises(Difference, match=r"step: predictions\.valid was aaa and is now bbb"):
        agreement.check("step", RECORDED, RECORDED | {"predictions": {"valid": "bbb"}})


def test_on_another_machine_the_tolerance_applies_and_is_stated(tmp_path):
    start = started(tmp_path).start
    agreement = Agreement(start, start.yardsticks)
    agreement.check("step", RECORDED, {"valid": {"primary": 0.551}, "predictions": {"valid": "bbb"}})
    assert str(agreement) == "within 0.0010, where another machine is allowed 0.0020"
    with pytest.raises(Difference, match=r"valid\.primary was 0\.55 and is now 0\.553"):
        agreement.check("step", RECORDED, RECORDED | {"valid": {"primary": 0.553}})


def test_a_ledger_cannot_choose_its_own_tolerance(tmp_path):
    start = started(tmp_path).start
    forged = start.model_copy(update={"yardsticks": start.yardsticks.model_copy(update={"paired_se": 0.5})})
    with pytest.raises(Difference, match=r"paired_se was 0\.5"):
        Agreement(forged, start.yardsticks)


@pytest.mark.parametrize(
    ("forgery", "message"),
    [({"valid": {"primary": 0.5605}}, r"valid\.primary was"), ({"verdict": "confirmed"}, "the verdict was")],
)
def test_the_same_scores_must_give_the_same_result_whatever_machine_the_ledger_names(
    tmp_path, forgery, message
):
    ledger = started(tmp_path)
    honest = add(ledger, 0.01, predictions={"valid": "aaa"})
    lab = SimpleNamespace(judgement=lambda: honest.result)
    forged = honest.model_copy(update={"result": honest.result.model_copy(update=forgery)})
    with pytest.raises(Difference, match=message):
        Agreement(ledger.start, ledger.start.yardsticks).check_step(forged, lab, with_portfolio=False)


@pytest.mark.parametrize(
    ("forgery", "message"),
    [
        ({"lift": {"incumbent": Lift(estimate=0.5, low=0.4, high=0.6)}}, "change in incumbent was 0.5"),
        ({"lift": {"incumbent": Lift(estimate=0.1, low=0.05, high=0.3)}}, r"lift\.incumbent\.low was"),
        ({"notices": []}, "lacks a doubt"),
    ],
)
def test_a_forged_lift_or_a_deleted_notice_is_noticed_on_any_machine(tmp_path, forgery, message):
    ledger = started(tmp_path)
    add(ledger, 0.01)
    finish(ledger)
    doubts = {"lift": {"incumbent": Lift(estimate=0.1, low=-0.1, high=0.3)}, "notices": ["A doubt."]}
    honest = ledger.finish.final.model_copy(update=doubts)
    lab = SimpleNamespace(judgement=lambda: ledger.finish.result, final=lambda: honest)
    forged = ledger.finish.model_copy(update={"final": honest.model_copy(update=forgery)})
    with pytest.raises(Difference, match=message):
        Agreement(ledger.start, ledger.start.yardsticks).check_step(forged, lab, with_portfolio=False)
