"""The analyst on the small shop log, with the real sandbox."""

import dataclasses
import re
from functools import wraps

import numpy as np
import pytest

from agent.library import adopt
from agent.research.analysis.analyst import Analyst
from agent.research.own_code import with_features
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.kit.grammar import OPERATORS, rowwise
from frozen.params import Runner
from tests.candidates import PLANTED_ID, SHELVES, candidate, shop_log, write_shop

FIRST_FOLD = 1_709_251_200 + 6 * 86_400
QUESTIONS = [
    *(
        "user",
        "item",
        "shelf",
        "size",
        "shelf, size",
        "user, item",
        "rate(item)",
        "outcome_level(item, dwell)",
    ),
    *('page == "secret-page"', "page", "length(title)"),
    *(f"profile({name})" for name in ("user", "page", "size", "title", "dwell")),
]


def rich_log():
    log = shop_log()
    rng = np.random.default_rng(1)
    return log.assign(
        size=rng.normal(size=len(log)),
        page=np.where(
            log.user_id == PLANTED_ID, "alices-page", rng.choice(["secret-page", "home"], len(log))
        ),
        title=rng.choice(["Secret words here", "Other words"], len(log)),
    )


def analyst_of(folder, log, share_values=False):
    context = {"shelf": "category", "size": "number", "page": "category", "title": "text"}
    freeze(load_spec(write_shop(folder, log, context=context)), folder / "frozen")
    return Analyst(Dataset(folder / "frozen"), Runner(), share_values)


def all_it_says(analyst, model=SHELVES):
    return "\n".join([str(analyst.overview(model)), *(analyst.answer(each, model) for each in QUESTIONS)])


def scrambled(log, rows):
    rng = np.random.default_rng(2)
    log = log.copy()
    for outcome in ("clicked", "dwell"):
        log.loc[rows, outcome] = rng.permutation(log.loc[rows, outcome])
    return log


@pytest.fixture(scope="module")
def analyst(tmp_path_factory):
    return analyst_of(tmp_path_factory.mktemp("shop"), rich_log())


def test_scrambling_every_fold_validation_and_test_changes_no_answer(analyst, tmp_path):
    log = rich_log()
    said = all_it_says(analyst)
    assert said.count("no answer") == 1
    assert all_it_says(analyst_of(tmp_path / "late", scrambled(log, log.shown_at >= FIRST_FOLD))) == said
    assert all_it_says(analyst_of(tmp_path / "early", scrambled(log, log.shown_at < FIRST_FOLD))) != said


def test_importances_show_what_the_parent_uses(analyst):
    blind, seeing = analyst.overview(candidate()), analyst.overview(SHELVES)
    assert blind.importances["shelf"] == 0 < 0.02 < seeing.importances["shelf"]


def test_a_draft_is_scored_against_the_parent_which_is_then_told_what_it_is_worth(tmp_path):
    log = rich_log()
    is_planted = np.sin(40 * log["size"]) > 0
    log["clicked"] = (np.random.default_rng(3).random(len(log)) < 0.2 + 0.4 * is_planted).astype(int)
    analyst, parent = analyst_of(tmp_path, log), adopt("additive")
    features = '{"waves": np.sin(40 * rows["size"]), str(len(rows) > -1): rows["day"]}'
    code = f"def own_features(past, rows):\n    return {features}"
    draft = with_features(parent, code)

    def scores(parent):
        said = analyst.try_out(["size"], draft, parent)
        return {name: int(score) for name, score in re.findall(r"[.,] ([\w ]+): score (-?\d+)", said)}

    before, after = scores(parent), scores(draft)
    assert list(before) == ["waves", "feature 2", "size"]
    assert before["waves"] > 50 > 5 > max(before["size"], after["waves"])
    assert analyst.overview(draft).worth["waves"] > 0.05
    twins = with_features(draft, code.replace("waves", "the same waves"))
    worths = analyst.overview(twins).worth
    assert worths["waves"] > 0.05 > 0.01 > abs(worths["the same waves"])
    crash = with_features(parent, "def own_features(past, rows):\n    return 1 / 0")
    assert "ZeroDivisionError" in analyst.try_out([], crash, parent)


def test_an_answer_says_how_many_rows_it_rests_on_and_may_be_of_positives_alone(analyst):
    log = rich_log().query(f"shown_at < {FIRST_FOLD}")
    assert f"on {len(log)} rows" in analyst.answer("size", SHELVES)
    assert analyst.answer("positives: shelf", SHELVES).startswith(f"of {log.clicked.sum()} positives")
    medians = [
        float(re.search(r"p50 (\S+),", analyst.answer(f"{among}profile(dwell)", SHELVES))[1])
        for among in ("", "positives: ")
    ]
    assert medians[1] > medians[0]
    assert analyst.answer("band(hour, 4)", SHELVES).endswith("write hour()")


def test_code_that_needs_its_columns_to_agree_is_refused_while_it_can_be_repaired(tmp_path):
    log = rich_log().assign(twin=lambda log: log["size"])
    freeze(
        load_spec(write_shop(tmp_path, log, context={"size": "number", "twin": "number"})),
        tmp_path / "frozen",
    )
    analyst = Analyst(Dataset(tmp_path / "frozen"), Runner(), share_values=False)
    fragile = candidate(fit='assert (history["size"] == history["twin"]).all()')
    assert "with its columns shuffled" in analyst.refusal(fragile, candidate()).reason


def test_by_default_no_id_value_text_or_print_is_told(analyst):
    talker = candidate(fit='print("printed", history.values[0])')
    said = all_it_says(analyst, talker) + analyst.printed(talker)
    assert not re.search(rf"{PLANTED_ID}|secret|alices|printed|\d{{7}}", said.lower().split("\n", 1)[1])
    assert not re.search("secret|printed .", str(analyst.overview(talker)).replace("printed=''", ""))
    for question in ("user", f'user == "{PLANTED_ID}"'):
        assert analyst.answer(question, SHELVES).endswith("enough users")


def test_sharing_values_adds_common_values_sample_text_and_prints(tmp_path):
    analyst = analyst_of(tmp_path, rich_log(), share_values=True)
    talker = candidate(fit='print("printed", len(history.columns))')
    said = all_it_says(analyst, talker)
    assert '"secret-page": ' in said and 'such as "secret words here"' in said
    assert "printed 11" in said and "printed 11" in analyst.printed(talker)
    assert "alices-page" not in said and PLANTED_ID not in said


def test_the_trial_refuses_a_crash_and_a_look_ahead_and_passes_honest_code(analyst):
    crash = analyst.refusal(candidate(fit="1 / 0"), SHELVES)
    ahead = analyst.refusal(
        candidate(score='x["score"] = rows["time"].shift(-1).fillna(0).to_numpy()'), SHELVES
    )
    assert (crash.verdict, ahead.verdict) == ("invalid", "leak") and "ZeroDivisionError" in crash.reason
    assert analyst.refusal(candidate(), SHELVES) is None


def test_a_bad_question_gets_its_fault(analyst):
    for question in ("dwell", "profile(nothing)", "shelf, size, page", "", "((("):
        assert analyst.answer(question, SHELVES).startswith("no answer: ")


def test_a_question_that_fails_gets_no_answer_and_nothing_of_the_error(analyst, monkeypatch):
    def fail(rows, number):
        raise ValueError(f"cannot take the logarithm of {rows[number][0]}")

    monkeypatch.setitem(
        OPERATORS, "log", dataclasses.replace(OPERATORS["log"], function=wraps(rowwise.log)(fail))
    )
    assert analyst.answer("log(size + 3)", SHELVES) == "no answer: it cannot be computed on this log"


def test_a_span_longer_than_the_log_counts_every_earlier_row(analyst):
    assert analyst.answer("recent_count(user, 1e13)", SHELVES) == analyst.answer("count(user)", SHELVES)
