"""Seeded fuzzing: no formula and no reply may crash a run."""

import json
import random
import time

import numpy as np
import pandas as pd
import pytest

from agent.library import adopt
from agent.record.events import Rejection
from agent.research.analysis.analyst import Analyst
from agent.research.llm.researcher import LanguageModel
from agent.research.llm.transcript import Transcript
from agent.research.providers import Reply
from agent.research.researcher import Lead
from frozen.candidate import Candidate
from frozen.contracts import Column, Schema
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.files import dump_yaml, read_yaml
from frozen.kit.grammar import OPERATORS, parse
from frozen.kit.grammar.expression import FormulaError
from frozen.kit.grammar.formula import takes, write
from frozen.params import Runner
from tests.agent.record.ledgers import add, started
from tests.agent.research.llm.script import APPROVE, ask, code, idea, patch, repair
from tests.agent.research.llm.test_researcher import FakeAnalyst
from tests.candidates import candidate, shop_log, write_shop

pytestmark = pytest.mark.filterwarnings("ignore:invalid:DeprecationWarning", "ignore::SyntaxWarning")

COLUMNS = {
    "number": ["size", "huge", "blank", "posted"],
    "key": ["user", "item", "group", "shelf", "unnamed"],
    "list": ["title", "untitled", "shelf"],
    "vector": ["short", "long"],
    "outcome": ["dwell"],
}
CONSTANTS = {
    float: ["0", "1", "0.5", "24", "1e13", "9e14", "5e-324", "True"],
    int: ["1", "2", "7", "32"],
    str: ["'2'", "'words'", "''", "7", r"'\x00'", "'水'"],
}
ODD = [
    *("\0", "\ud800", r"'\ud800'", "\ufeff", "\u2028", "\x85", "\r", "\n", "\x1b", "水", "${x}", "# ${x}"),
    *("(", ")", ",", "-", "==", "'", "1e999", "-1", "1j", "None", "*a", "9" * 300, "<<", "=", "~", "null"),
    *("(" * 199, "[" * 190 + "]" * 190, ".a" * 190, "-" * 380, "not " * 95, "lambda:" * 50),
]


def formula(rng, kind, depth):
    """Return a formula of the grammar that gives this kind."""
    if isinstance(kind, type):
        return rng.choice(CONSTANTS[kind])
    operators = [name for name, each in OPERATORS.items() if each.gives == kind]
    if depth and operators:
        return call(rng, rng.choice(operators), depth - 1)
    return rng.choice(COLUMNS[kind])


def call(rng, operator, depth):
    kinds = [kind for name, kind in takes(operator).items() if name != "zone"]
    return f"{operator}({', '.join(formula(rng, kind, rng.randint(0, depth)) for kind in kinds)})"


def mutated(rng, text):
    start = rng.randint(0, len(text))
    return text[:start] + rng.choice(ODD) + text[start + rng.choice([0, 0, 1, 5, len(text)]) :]


@pytest.fixture(scope="module")
def analyst(tmp_path_factory):
    """On a log with every kind of column, some of them huge and some empty in the earliest history."""
    folder, log, rng = tmp_path_factory.mktemp("odd"), shop_log(users=60), np.random.default_rng(0)
    is_late = log["shown_at"] > log["shown_at"].quantile(0.6)
    log = log.assign(
        size=rng.normal(size=len(log)),
        huge=rng.choice([-1e300, 0, 1e-300, 1e300], len(log)),
        blank=np.where(is_late, 1.5, np.nan),
        posted=pd.to_datetime(log["shown_at"] - rng.integers(10**6, size=len(log)), unit="s"),
        unnamed=np.where(is_late, "late", None),
        title=rng.choice(["Some words", "Other words", ""], len(log)),
        untitled=np.where(is_late, "late words", None),
        short=list(rng.normal(size=(len(log), 2))),
        long=list(rng.normal(size=(len(log), 3))),
    )
    context = dict.fromkeys(("size", "huge", "blank"), "number") | {"posted": "time"}
    context |= dict.fromkeys(("shelf", "unnamed"), "category") | dict.fromkeys(("title", "untitled"), "text")
    context |= dict.fromkeys(("short", "long"), "vector")

    spec = write_shop(folder, log[:1], context=context)
    log.to_parquet(folder / "log.parquet")
    spec.write_text(spec.read_text().replace("log.csv", "log.parquet"))
    freeze(load_spec(spec), folder / "frozen")
    return Analyst(Dataset(folder / "frozen"), Runner(), share_values=False)


def test_every_formula_of_the_grammar_is_answered_or_gets_its_fault(analyst, caplog):
    rng, model = random.Random(0), candidate()
    questions = [call(rng, name, depth) for name in OPERATORS if name != "column" for depth in (0, 1, 2)]
    questions += [f"{rng.choice(questions)}, {rng.choice(questions)}" for _ in range(20)]
    questions += [mutated(rng, rng.choice(questions)) for _ in range(200)]
    questions += [f"profile({name})" for names in COLUMNS.values() for name in names]

    answers = [analyst.answer(question, model) for question in questions]
    assert caplog.messages == []
    assert sum(answer.startswith("score") for answer in answers) > 50


def test_a_mutated_formula_is_refused_with_its_fault_or_can_be_written_back(analyst):
    rng, faults = random.Random(1), []
    for _ in range(2000):
        try:
            expression = parse(mutated(rng, formula(rng, "number", 2)), analyst.schema)
        except FormulaError as error:
            faults.append(str(error).encode())
            continue
        assert parse(write(expression).encode().decode(), analyst.schema) == expression
    assert 1800 < len(faults) < 2000 and max(map(len, faults)) < 600


def test_vectors_of_unequal_length_get_their_fault(analyst):
    assert analyst.answer("dot(short, long)", candidate()).endswith("2 and of 3 numbers cannot be compared")


def test_a_nest_of_numbers_that_stand_for_keys_is_read_in_linear_time():
    began = time.process_time()
    expression = parse("count(" * 24 + "a" + ")" * 24, Schema((Column("a", "number", "item"),), {}))
    assert expression.size == 48 and time.process_time() - began < 1


class Babbler:
    """A provider whose replies fit the role, but hold odd text."""

    def __init__(self, rng):
        self.rng = rng

    def complete(self, prompt, schema):
        rng, odd = self.rng, self.odd
        value = rng.choice([odd(""), [odd("a")], {odd(""): odd("")}, 10**400, -0.0, 1e22, "x" * 5000])
        depth = rng.choice([0, 0, 0, 3, 300, 1900])
        params = f'{{"lr": {"[" * depth}{json.dumps(value)}{"]" * depth}}}'
        block = odd(f'"""{odd("A mean.")}"""\n') + rng.choice(["", "broken"])
        replies = {
            "Proposer": [
                ask(odd("price"), odd("")),
                idea(odd("Claim"), params=params, mechanism=odd(""), bottleneck=odd("")),
                idea("Claim", expressions=[f"price #{odd('')}", odd("price / 2")][: rng.randint(1, 2)]),
                idea("Claim", code=odd("def own_features(past, rows):\n    return {}"), lesson=odd("")),
                idea("Claim", drop=[odd("finds")]),
                idea("Claim", rewrite=["train"], plan=odd("")),
                idea("Claim", slice=odd("all"), library_model=odd(""), model_from=rng.choice([0, 10**400])),
            ],
            "Coder": [code(train=block), patch("train", odd("def train"), odd(""))],
            "Reflector": [repair(train=block) | {"params": params, "diagnosis": odd("")}],
            "Critic": [APPROVE | {"reason": odd(""), "diff_matches": rng.random() < 0.8}],
        }
        text = json.dumps(rng.choice(replies[schema["title"]]), ensure_ascii=rng.random() < 0.5)
        return Reply(text=text, model="babbler", input_tokens=1, output_tokens=1)

    def odd(self, text):
        return mutated(self.rng, text) if self.rng.random() < 0.6 else text


def test_any_reply_ends_in_a_rejection_or_in_a_candidate_that_can_be_stored(tmp_path):
    ledger, rng, proposals = started(tmp_path / "run"), random.Random(0), 0
    add(ledger, 0.001, candidate=adopt("blend"))
    for at in range(50):
        model = LanguageModel(Transcript(tmp_path / f"{at}.jsonl", Babbler(rng), 0), FakeAnalyst())
        found = model.propose(ledger, Lead(ledger.champion, exploring=False))
        if not isinstance(found, Rejection) and at % 3 == 0:
            found = model.repair(ledger, found, "It crashed.")
        if isinstance(found, Rejection):
            assert Rejection.model_validate_json(found.model_dump_json()) == found
            continue

        proposals += 1
        found.candidate.save(tmp_path)
        assert Candidate.load(tmp_path / found.candidate.hash) == found.candidate
        written = {"model": found.candidate.params, "notes": [found.hypothesis, found.mechanism]}
        (tmp_path / "params.yaml").write_text(dump_yaml(written), "utf-8")
        assert read_yaml(tmp_path / "params.yaml") == written and "${" not in dump_yaml(written)
    assert proposals >= 10
