"""Blocks that are built to cheat under feedback, with the probes off: no outcome moves an earlier score."""

import numpy as np
import pytest

from agent.library import adopt
from frozen.contracts import CUTOFF
from frozen.data.dataset.parquet import numpy
from frozen.guard import pins
from frozen.guard.jobs import feed_for, open_job
from frozen.guard.trust import trust_in
from frozen.kit.feedback import Feedback
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.runner.job import Feed
from frozen.runner.stream import step_numbers
from tests.candidates import candidate
from tests.fresh_log import FUNNEL, TEST_START, fresh_log, frozen

RUNNER = Runner(seeds=2)
WRITTEN = [
    *("last_label(user)", "positives(session)", "recent_rate(item, 0.1)", "previous(last_label(user), user)"),
    *("usual(positives(user), session)", "entry_rate(tags, session)", "affinity(look, session)"),
    "outcome_level(user, bought)",
    "last_outcome(user, bought)",
]
TOP = f"""
from frozen.kit import Expression
USER = Expression("column", "user")
AHEAD = Expression("recent_count", Expression("band", Expression("positives", USER), 9), -5.0)
FORMULAS = dict(zip(["last", "all", *"abcdefg"], [*{WRITTEN}, AHEAD]))
"""
FORMULAS = "ctx.formulas(FORMULAS)"
HASHED = "rows[list(FORMULAS)].fillna(0).sum(axis=1).to_numpy().view(np.int64) % 1009"
"""Each bit of each value moves it."""
CHEATS = {
    "its own formulas": candidate(top=TOP, fit=FORMULAS, score=f'x["score"] = {HASHED}'),
    "later rows in transform, infer and combine": candidate(
        top=TOP,
        fit=FORMULAS,
        score=f'v = {HASHED}\nx["score"] = v + v[::-1].cumsum()[::-1]',
        infer='def infer(model, x, ctx):\n    return x["score"] + x["score"][::-1] + ctx.seed',
        combine="def combine(scores, ctx):\n    return scores.mean(axis=0) + scores.max()\n",
    ),
}


def flipped(log, moment):
    """Flip every outcome of the lists that begin from that moment on."""
    late = log.groupby("request")["at"].transform("min") >= moment
    log = log.assign(
        clicked=log["clicked"] ^ late, bought=log["bought"] ^ late, dwell=log["dwell"] + 5 * late
    )
    return log.assign(
        bought_at=log["bought_at"].mask(late, log["at"].where(log["bought"] == 1)), gmv=log["bought"]
    )


def scores(data, model, is_streamed=None):
    feed = feed_for(model, data.feed("test")) if is_streamed is None else Feed(data.feed("test"), is_streamed)
    with open_job(model, data.schema, RUNNER, 10_000) as job:
        step = job.score(job.fit(data.history("test")).state, data.rows("test"), feed=feed)
        job.run()
        found = step.prediction()
    return np.vstack([found.seeds, found.combined])


WORLDS = {
    "overlapping lists": (40, {"feedback": "0s"}),
    "a funnel, an embargo and no refit": (0, {"feedback": FUNNEL, "embargo": "1d", "refit": False}),
    "times of actions": (40, {"feedback": "0s", "time_is": "acted"}),
}


@pytest.fixture(scope="module", params=WORLDS)
def pair(request, tmp_path_factory):
    """A log, the same with its outcomes flipped from a session's second list on, and that list's cut-off."""
    spread, keys = WORLDS[request.param]
    log, folder = fresh_log(120, spread), tmp_path_factory.mktemp("pair")
    seconds = log[log["request"].str.endswith("-1") & (log["at"] > TEST_START + 80_000)]
    moment = seconds["at"].min()
    return (
        frozen(folder / "a", log, **keys),
        frozen(folder / "b", flipped(log, moment), **keys),
        1000 * moment,
    )


@pytest.mark.parametrize("cheat", CHEATS)
def test_flipping_outcomes_from_a_list_on_moves_no_score_up_to_it(pair, cheat):
    data, other, moment = pair
    cutoff = numpy(data.rows("test")[CUTOFF])
    before, after = scores(data, CHEATS[cheat]), scores(other, CHEATS[cheat])
    np.testing.assert_array_equal(before[:, cutoff <= moment], after[:, cutoff <= moment])
    assert (before != after)[:, cutoff > moment].mean() > 0.5


@pytest.fixture(scope="module")
def overlapping(tmp_path_factory):
    log, folder = fresh_log(120, 40), tmp_path_factory.mktemp("overlapping")
    moment = TEST_START + 80_000
    return frozen(folder / "a", log, feedback="0s"), frozen(folder / "b", flipped(log, moment), feedback="0s")


def test_the_cheat_works_when_it_gets_a_whole_window(overlapping):
    before, after = (
        scores(data, CHEATS["later rows in transform, infer and combine"], False) for data in overlapping
    )
    assert (before != after)[:, 0].all()


def test_a_released_model_gets_the_same_scores_from_a_stream_as_at_once(overlapping):
    model = adopt("blend").model_copy(
        update={"params": {"finds": 0, "expressions": ["rate(session & style)"]}}
    )
    assert not feed_for(model, None).is_streamed
    np.testing.assert_allclose(scores(overlapping[0], model), scores(overlapping[0], model, True), atol=1e-9)


def test_a_stream_gives_blocks_the_earlier_rows_of_their_users(overlapping):
    counting = (
        'x["score"] = rows.groupby("user").cumcount().to_numpy() // 20 + 0 * rows["all"].fillna(0).to_numpy()'
    )
    model = candidate(top=TOP, fit=FORMULAS, score=counting)
    streamed, at_once = (scores(overlapping[0], model, each) for each in (True, False))
    assert streamed.any() and np.mean(streamed == at_once) > 0.99


def test_a_block_that_was_pinned_into_the_library_is_still_sent_a_stream(monkeypatch):
    model = CHEATS["its own formulas"]
    monkeypatch.setattr(pins, "is_shipped", lambda _: True)
    assert feed_for(model, None).is_streamed and not trust_in(model).may_share_fits


@pytest.mark.parametrize("column", ["label", "dwell", "_at_bought", "_shown"])
def test_a_formula_cannot_read_an_outcome_but_through_an_aggregate(overlapping, column):
    raw = f'ctx.formulas({{"raw": Expression("previous", Expression("column", "{column}"), USER)}})'
    with pytest.raises(Refused):
        scores(
            overlapping[0], candidate(top=TOP, fit=raw, score='x["score"] = rows["raw"].fillna(0).to_numpy()')
        )


def test_blocks_get_no_column_that_says_when_an_outcome_arrives(pair):
    check = 'assert not [name for name in {} if name.startswith("_")]'
    model = candidate(top=TOP, fit=f"{FORMULAS}\n{check.format('history')}", score=check.format("rows"))
    assert scores(pair[0], model).std() > 0


def test_a_streams_error_tells_nothing(overlapping):
    tell = 'if rows["all"].max() > 0:\n    raise ValueError("clicked " * int(rows["all"].max()))'
    with pytest.raises(Refused) as refused:
        scores(overlapping[0], candidate(top=TOP, fit=FORMULAS, score=tell))
    reason = refused.value.refusal.reason
    assert "only a terminal" in reason and "clicked" not in reason and "line" not in reason
    assert "clicked" in refused.value.traceback


@pytest.mark.parametrize(
    ("rules", "steps"),
    [({"a": 0}, [0, 0, 1, 2, 3]), ({"a": 10}, [0, 0, 0, 1, 2]), ({"a": 10, "b": "at"}, [0, 0, 1, 2, 3])],
)
def test_a_step_is_no_longer_than_the_shortest_delay(rules, steps):
    assert step_numbers(np.array([5, 5, 15, 16, 40]), Feedback(rules)).tolist() == steps


def test_a_block_that_strips_the_cut_offs_from_its_state_gets_no_feed(overlapping):
    strip = """
        ctx.formulas({"raw": Expression("previous", Expression("column", "label"), USER)})
        del ctx.services.declared._history.columns["_cutoff"]
    """
    with pytest.raises(Refused) as refused:
        scores(
            overlapping[0],
            candidate(top=TOP, fit=strip, score='x["score"] = rows["raw"].fillna(0).to_numpy()'),
        )
    assert "lost its cut-offs" in refused.value.traceback
