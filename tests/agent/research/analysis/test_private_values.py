"""No answer holds one person's value, however it is asked for."""

import re

import pytest

from agent.research.analysis.analyst import Analyst
from frozen.params import Runner
from tests.candidates import candidate
from tests.private_log import HEAVY_CLINIC, HEAVY_INCOME, TOP_INCOME, private_data

MODEL = candidate()
COPIES = [
    *(f"{operator}(income, tab)" for operator in ("highest", "previous", "usual", "liked")),
    "(highest(income, tab) > 1230000) * (highest(income, tab) - 1230000) * (price > 50)",
    "highest(income, tab) * (price > 50)",
    "highest(income * (count(user) > 100), tab) * (price > 50)",
    "income",
    "income, price",
    "profile(income)",
]


@pytest.fixture(scope="module")
def analyst(tmp_path_factory):
    return Analyst(private_data(tmp_path_factory.mktemp("private")), Runner(), share_values=True)


def numbers_in(text):
    return {float(each) for each in re.findall(r"\d+(?:\.\d+)?(?:e\+\d+)?", text.replace(",", ""))}


@pytest.mark.parametrize("question", COPIES)
def test_no_operator_copies_one_persons_number_into_an_answer(analyst, question):
    numbers = numbers_in(analyst.answer(question, MODEL))
    assert not numbers & {HEAVY_INCOME, TOP_INCOME - 1_230_000} and max(numbers, default=0) < 38_000


@pytest.mark.parametrize(
    ("question", "secret"),
    [
        ("(highest(income, tab) > {}) * price", TOP_INCOME),
        ("income > {}", HEAVY_INCOME),
        ("price / (income - {} + 0.5) > 0", HEAVY_INCOME + 1),
    ],
)
def test_a_threshold_on_either_side_of_a_persons_number_gets_the_same_answer(analyst, question, secret):
    below, above = (analyst.answer(question.format(secret + step), MODEL) for step in (-1, 1))
    assert below == above


@pytest.mark.parametrize(("column", "rare"), [("user", "person7"), ("clinic", HEAVY_CLINIC)])
@pytest.mark.parametrize("question", ["has({}, '{}')", "highest(has({}, '{}') * income, tab) + price"])
def test_a_value_that_one_person_has_is_answered_like_one_that_nobody_has(analyst, question, column, rare):
    right, wrong = (analyst.answer(question.format(column, guess), MODEL) for guess in (rare, "nothing"))
    assert right == wrong


def test_what_many_users_share_is_still_answered(analyst):
    assert analyst.answer("income", MODEL).count("|") >= 3
    assert analyst.answer("clinic == 'clinic1'", MODEL).count("|") == 1
    assert numbers_in(analyst.answer("profile(income)", MODEL)) >= {37_000}


def test_even_shared_values_leave_out_a_heavy_users_own(analyst):
    said = str(analyst.overview(MODEL)) + analyst.answer("profile(clinic)", MODEL)
    assert '"clinic1"' in said and HEAVY_CLINIC not in said and "heavy-phone" not in said


def test_a_log_of_under_twenty_users_shows_no_values(tmp_path):
    analyst = Analyst(private_data(tmp_path, users=19, requests=600), Runner(), share_values=True)
    overview = analyst.overview(MODEL)
    assert overview.weak_spots == [] and not any(overview.values.values())
    for question in ("income", "price", "tab", "price, tab", "time_of_day(2)", "profile(income)"):
        assert "few users" in (answer := analyst.answer(question, MODEL)) or answer.endswith("enough users")
