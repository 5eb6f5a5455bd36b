import pytest

from frozen.contracts import Column, Schema
from frozen.guard import static
from frozen.refusal import Refused, Verdict
from tests.candidates import candidate


def test_a_leak_beside_a_lesser_fault_is_a_leak_and_both_are_named():
    both = candidate(fit="np.random.default_rng(1234)", score='rows["label"]')
    with pytest.raises(Refused) as refused:
        static.check(both, Schema(columns=(), outcomes={}))

    refusal = refused.value.refusal
    assert refusal.verdict is Verdict.LEAK
    assert "seeds belong to the harness" in refusal.reason
    assert "`label` is an outcome" in refusal.reason


def test_a_column_may_have_the_name_of_a_module():
    reader = candidate(score="rows.os, history.load")
    static.check(reader, Schema(columns=(Column("os", "category", "context"),), outcomes={"load": "number"}))
    with pytest.raises(Refused, match=r"`\.os` is file"):
        static.check(reader, Schema(columns=(), outcomes={}))
