"""What is particular to each API."""

import pytest

from agent.research.providers import connect
from agent.research.providers.contract import BLOCKED, TRUNCATED
from tests.agent.research.providers.servers import KEY, SCHEMA, TEXT, error, gemini_reply, openai_reply


def ask(name, server, *script):
    server.script = list(script)
    return connect(name, "asked", server.url, None).complete("Think.", SCHEMA)


def test_gemini_sends_the_schema_and_limit_and_stores_nothing(server, monkeypatch):
    monkeypatch.setenv("ASSAY_LLM_MAX_OUTPUT_TOKENS", "300")
    ask("gemini", server, gemini_reply())
    (request,) = server.requests
    assert (request.path, request.headers["x-goog-api-key"]) == ("/v1/interactions", KEY)
    assert request.body == {
        "model": "asked",
        "input": "Think.",
        "store": False,
        "response_format": {"type": "text", "mime_type": "application/json", "schema": SCHEMA},
        "generation_config": {"max_output_tokens": 300},
    }


@pytest.mark.filterwarnings("ignore:Interaction stopped")
def test_gemini_does_not_continue_a_long_reply(server):
    got = ask("gemini", server, gemini_reply(status="requires_continuation", continuation_token="t"))
    assert (got.problem, len(server.requests)) == (TRUNCATED, 1)


def test_gemini_passes_on_why_it_blocked(server):
    got = ask("gemini", server, gemini_reply("", "blocked", errors=[{"message": "Recitation."}]))
    assert got.problem == f"{BLOCKED} Its reason: Recitation."


def test_openai_sends_the_schema_and_limit(server):
    ask("openai", server, openai_reply())
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == ("/chat/completions", f"Bearer {KEY}")
    assert request.body == {
        "model": "asked",
        "messages": [{"role": "user", "content": "Think."}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}},
        "max_tokens": 16_384,
    }


def test_openai_renames_the_limit_when_the_server_asks(server):
    renamed = error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    assert ask("openai", server, renamed, openai_reply()).text == TEXT
    assert server.requests[1].body["max_completion_tokens"] == 16_384
    assert "max_tokens" not in server.requests[1].body


def test_openai_needs_no_key_for_ones_own_server(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert ask("openai", server, openai_reply()).text == TEXT


def test_a_placeholder_key_leaves_the_reply_whole(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "rank")
    assert ask("openai", server, openai_reply()).text == TEXT


def test_openai_reports_a_refusal_as_blocked(server):
    assert ask("openai", server, openai_reply("", refusal="I cannot.")).problem == BLOCKED


@pytest.mark.parametrize("details", [None, {"reasoning_tokens": 7}])
def test_openai_finds_thinking_that_only_the_total_includes(server, details):
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 127}
    got = ask("openai", server, openai_reply(usage=usage | {"completion_tokens_details": details}))
    assert (got.input_tokens, got.output_tokens, got.thinking_tokens) == (100, 20, 7)
