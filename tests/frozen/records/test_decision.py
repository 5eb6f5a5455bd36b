import pytest

from agent.present.tables import tables
from frozen.records.comparison import Lift
from frozen.records.decision import decide
from frozen.records.ranking import Guardrail, Ranking
from tests.agent.present import runs
from tests.agent.record.ledgers import comparison, final, portfolio

RANKING = Ranking(
    earns="bought",
    has_position=True,
    effective_rows=900,
    guardrails={"returned": Guardrail(direction="down")},
)
UP, LEVEL = Lift(estimate=0.05, low=0.01, high=0.09), Lift(estimate=0.02, low=-0.01, high=0.05)


@pytest.mark.parametrize(
    ("changes", "gains", "advice", "words"),
    [
        ({}, {}, "test", "worth an online test"),
        ({}, {"reference": -0.01}, "test", "worth an online test"),
        ({"look": 2}, {}, "test", "further look"),
        ({"look": None, "gains": {}}, {}, "unknown", "not been scored"),
        ({"suspects": ["dwell", "km"]}, {}, "check", "'dwell' and 'km'"),
        ({}, {"trees": 0.001}, "hold", "better than plain LightGBM"),
        ({"lift": {"incumbent": LEVEL}}, {}, "hold", "better than your incumbent"),
        ({"lift": {"incumbent": UP}, "guardrails": {"returned": UP}}, {}, "hold", "'returned'"),
        ({"lift": {"incumbent": UP}, "guardrails": {"returned": LEVEL}}, {}, "test", "online test"),
        ({"previous": "shop"}, {"previous": 0.01}, "test", "online test"),
        ({"previous": "shop"}, {"previous": -0.01}, "hold", "the earlier run's model is better"),
        ({"random_gains": {"trees": comparison(-0.001)}}, {}, "test", "online test"),
        (
            {"random_gains": {"trees": comparison(-0.01)}},
            {},
            "check",
            "randomly exposed rows, plain LightGBM",
        ),
        ({"previous": "shop"}, {}, "check", "could not be compared with that of shop"),
    ],
)
def test_the_advice_and_its_reason(changes, gains, advice, words):
    result = final(portfolio({"a": 0.01})).model_copy(update=changes)
    result.gains |= {rival: comparison(gain) for rival, gain in gains.items()}
    decision = decide(result, RANKING)
    assert decision.advice == advice and words in " ".join(decision.reasons)


def test_a_run_that_was_stored_with_no_decision_gets_one(tmp_path):
    old = runs.of_format_1(tmp_path / "old")
    assert old.finish.final.decision is None
    assert tables(old)["final"]["decision"] == old.decision.model_dump()
    assert runs.with_a_suspect(tmp_path / "suspect").decision.advice == "check"
    assert runs.finished(tmp_path / "unscored", look=None).decision.advice == "unknown"
