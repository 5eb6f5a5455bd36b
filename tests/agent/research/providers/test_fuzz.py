"""Whatever a model or a server sends, the caller gets a reply or an error that it expects."""

import json
import random

import pytest

from agent.research.llm import roles
from agent.research.providers import parse, parsing, unfence
from agent.research.providers.contract import CallLimits
from agent.research.providers.gemini import Gemini
from agent.research.providers.openai import OpenAI
from frozen.errors import AssayError
from tests.agent.research.providers.servers import SCHEMA, Response, error, gemini_reply, openai_reply
from tests.agent.research.providers.test_parsing import Edit

pytestmark = pytest.mark.slow

ODD_VALUES = (
    *("null", "true", "-1", "0.5", "NaN", "-Infinity", "1e999", "9" * 400, "9" * 5000, '""', '"text"'),
    *(r'"\ud800"', r'"\u0000"', "[]", "[null]", "[[1]]", "{}", '{"type": "text", "text": 1}'),
    *("[" * 300 + "]" * 300, "[" * 5000 + "]" * 5000),
)
PIECES = (
    *'{}[]":, \n\\\ud800',
    *(
        '{"',
        '{"code": ',
        '{"code": "a"}',
        '"size": ',
        "```",
        "```py\n",
        "<think>",
        "</think>",
        r"\ud83d\ude00",
    ),
    *ODD_VALUES[:-1],
)


def damaged(value):
    """Yield this value with each of its parts in turn replaced by `"?"`."""
    yield "?"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (value | {key: each} for each in damaged(inner))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in damaged(inner))


def outcome(text, shape):
    """What `parse` makes of the text, as it would be written to a file."""
    try:
        return parse(text, shape).model_dump_json().encode()
    except ValueError as fault:
        assert type(fault) is ValueError and str(fault).startswith(("The reply", "The JSON"))
        return str(fault).encode()


def test_a_window_changes_no_outcome_of_a_random_text(monkeypatch):
    rng = random.Random(0)
    texts = ["".join(rng.choices(PIECES, k=rng.randrange(40))) for _ in range(1500)]
    monkeypatch.setattr(parsing, "FIRST_WINDOW", 10**9)
    whole = [outcome(text, Edit) for text in texts]
    monkeypatch.setattr(parsing, "FIRST_WINDOW", 1)
    assert [outcome(text, Edit) for text in texts] == whole
    assert all(len(unfence(text)) <= len(text) for text in texts)


def test_an_odd_value_in_any_field_of_a_role_is_accepted_or_explained():
    shapes = [each for each in vars(roles).values() if getattr(each, "__module__", "") == roles.__name__]
    fields = [(shape, name) for shape in shapes for name in getattr(shape, "model_fields", ())]
    assert fields
    for shape, name in fields:
        assert all(outcome(f'{{"{name}": {value}}}', shape) for value in ODD_VALUES)


@pytest.mark.parametrize("piece", ['{"a" ', '{"a": 1,}\n', '{"a": "', '{"a": [', "{}", '{"a": "\\x'])
def test_the_decoder_is_shown_a_number_of_characters_that_grows_linearly(monkeypatch, piece):
    decode, shown = parsing.DECODER.raw_decode, []
    monkeypatch.setattr(parsing.DECODER, "raw_decode", lambda text: shown.append(len(text)) or decode(text))

    def work(repeats):
        shown.clear()
        outcome(piece * repeats, Edit)
        return sum(shown)

    assert 0 < work(4000) < 5 * work(1000)


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        (OpenAI, openai_reply([{"type": "text", "text": "{}"}])),
        (Gemini, gemini_reply()),
        (
            Gemini,
            gemini_reply("", "blocked", steps=[], usage=None, errors=[{"code": "safety", "message": "No."}]),
        ),
        (OpenAI, error(400, code="bad")),
        (Gemini, error(429, code="bad")),
    ],
)
def test_an_odd_value_anywhere_in_a_servers_body_gives_a_reply_or_a_message(server, kind, response):
    provider, rng = kind("asked", server.url, CallLimits(attempts=1)), random.Random(0)
    for body in damaged(response.body):
        for value in rng.sample(ODD_VALUES, 3):
            server.script = [Response(json.dumps(body).replace('"?"', value), response.status)]
            try:
                reply = provider.complete("Think.", SCHEMA)
            except AssayError as fault:
                assert len(str(fault).encode()) < 1000
            else:
                assert 0 <= reply.tokens < 10**10 and reply.model_dump_json()


@pytest.mark.parametrize("year", ["99999", "9" * 30])
def test_a_retry_date_in_no_calendar_is_ignored(server, waits, year):
    server.script = [error(429, headers={"retry-after": f"Fri, 01 Jan {year} 00:00:00 GMT"}), openai_reply()]
    OpenAI("asked", server.url, CallLimits(sleep=waits.append)).complete("Think.", SCHEMA)
    assert waits == [2]
