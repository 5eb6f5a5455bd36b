from agent.research.llm.roles import Proposer


def test_a_field_that_is_left_empty_means_the_same_as_one_that_is_left_out():
    empty = dict.fromkeys(("slice", "metric", "direction", "size", "questions"), "") | {"code": None}
    assert Proposer.model_validate(empty | {"action": "change"}) == Proposer(action="change")
