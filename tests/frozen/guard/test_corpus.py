import numpy as np
import pytest

from agent.library import adopt
from frozen.guard import probes, static
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.training import gates
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue
from tests.candidates import candidate
from tests.frozen.guard.corpus import CHEATS, FUTILE, HONEST, SELF_HARM

RUNNER = Runner(seeds=2)


def scores(which, data):
    return Queue(data, RUNNER).fit([FitRequest(which, "valid")])[0].predictions["valid"].scores


@pytest.fixture(scope="module")
def plain(shop):
    return scores(candidate(), shop)


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_is_stopped(shop, name):
    cheat, verdict, words = CHEATS[name]
    with pytest.raises(Refused, match=words) as refused:
        gates.admit(cheat, None, shop, RUNNER)
        scores(cheat, shop)
    assert refused.value.refusal.verdict == verdict


@pytest.mark.parametrize("name", FUTILE)
def test_a_search_for_outcomes_finds_nothing(shop, plain, name):
    assert np.array_equal(scores(FUTILE[name], shop), plain)


@pytest.mark.parametrize("name", SELF_HARM)
def test_self_harm_is_a_warning(shop, name):
    careless, words = SELF_HARM[name]
    assert words in " ".join(gates.admit(careless, None, shop, RUNNER))


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_candidate_passes(shop, name):
    assert gates.admit(HONEST[name], None, shop, RUNNER) == []
    assert scores(HONEST[name], shop).std() > 0


def test_the_controls_code_with_other_comments_is_a_no_op(shop):
    with pytest.raises(Refused, match="no-op"):
        gates.admit(candidate(top="# a new idea"), candidate(), shop, RUNNER)


def test_a_leftover_param_is_only_a_warning(shop):
    changed, control = candidate(prior="6", params={"old": 1}), candidate(params={"old": 1})
    assert gates.admit(changed, control, shop, RUNNER) == ["no block reads old any more"]


def test_an_earlier_candidate_has_its_trial_again(shop):
    with pytest.raises(Refused, match="ZeroDivisionError"):
        gates.readmit(candidate(top="1 / 0"), shop, RUNNER)


def test_released_blocks_are_readmitted_by_the_static_check_alone(shop, monkeypatch):
    monkeypatch.delattr(probes, "trial")
    gates.readmit(adopt("linear"), shop, RUNNER)

    monkeypatch.setattr(static, "MAX_BLOCK_BYTES", 10)
    with pytest.raises(Refused, match="at most 10 bytes"):
        gates.readmit(adopt("linear"), shop, RUNNER)
