"""What is particular to each API."""

import pytest

from agent.research.providers import Outage, connect
from agent.research.providers.contract import BLOCKED, MALFORMED, TRUNCATED, CallLimits
from agent.research.providers.gemini import Gemini
from agent.research.providers.openai import OpenAI
from frozen.errors import AssayError
from tests.agent.research.providers.servers import (
    KEY,
    SCHEMA,
    TEXT,
    Response,
    error,
    gemini_reply,
    openai_reply,
)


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


@pytest.mark.parametrize(
    "value", ["rank", "timestamp", "build_features", "np.float32", "86400000", "Features"]
)
@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "SORT_KEY"])
def test_a_variable_that_holds_an_ordinary_word_leaves_code_whole(server, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert ask("openai", server, openai_reply(f"x = {value}")).text == f"x = {value}"


@pytest.mark.parametrize(
    "key", ["sk-not-for-files", "AIzaSyPlantedPlantedPlanted", "gsk_9f8e7d6c5b4a", "hunter2pass"]
)
def test_keys_of_every_usual_shape_are_removed_from_a_reply(server, monkeypatch, key):
    monkeypatch.setenv("SOME_TOKEN", key)
    assert ask("openai", server, openai_reply(f"x = '{key}'")).text == "x = '[SOME_TOKEN]'"


def test_openai_reports_a_refusal_as_blocked(server):
    assert ask("openai", server, openai_reply("", refusal="I cannot.")).problem == BLOCKED


@pytest.mark.parametrize("details", [None, {"reasoning_tokens": 7}])
def test_openai_finds_thinking_that_only_the_total_includes(server, details):
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 127}
    got = ask("openai", server, openai_reply(usage=usage | {"completion_tokens_details": details}))
    assert (got.input_tokens, got.output_tokens, got.thinking_tokens) == (100, 20, 7)


@pytest.mark.parametrize("code", ["safety", "recitation", "language", "spii", "blocklist", "content_blocked"])
def test_each_of_geminis_block_codes_is_a_problem(server, code):
    assert ask("gemini", server, error(400, code=code)).problem == f"{BLOCKED} Its code: {code}"


def test_geminis_daily_quota_is_an_outage_at_once(server):
    with pytest.raises(Outage, match="quota is exhausted"):
        ask("gemini", server, error(429, code="quota_exceeded"))
    assert len(server.requests) == 1


def test_the_thinking_level_is_sent_and_gemini_has_room_to_think(server, monkeypatch):
    monkeypatch.setenv("ASSAY_LLM_THINKING", "low")
    ask("gemini", server, gemini_reply())
    ask("openai", server, openai_reply())
    gemini, openai = (request.body for request in server.requests)
    assert gemini["generation_config"] == {"max_output_tokens": 65_536, "thinking_level": "low"}
    assert openai["reasoning_effort"] == "low"

    monkeypatch.setenv("ASSAY_LLM_THINKING", "hard")
    with pytest.raises(AssayError, match="one of minimal, low"):
        connect("gemini", None, server.url, None)


def test_vertex_is_called_as_the_user_who_is_logged_in(server, vertex):
    assert (
        ask("gemini", server, Response({"access_token": "t", "expires_in": 3600}), gemini_reply()).text
        == TEXT
    )
    request = server.requests[-1]
    assert request.path == "/v1beta1/projects/shop/locations/europe-west4/interactions"
    assert (request.headers["authorization"], request.headers["x-goog-api-key"]) == ("Bearer t", None)


def test_an_expired_vertex_login_says_how_to_log_in(server, vertex):
    with pytest.raises(AssayError, match=r"application-default login.*invalid_grant") as raised:
        ask("gemini", server, Response({"error": "invalid_grant"}, 400))
    assert not isinstance(raised.value, Outage)


def test_vertex_takes_a_key_where_there_is_no_project(server, vertex, monkeypatch):
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    ask("gemini", server, gemini_reply())
    (request,) = server.requests
    assert (request.path, request.headers["x-goog-api-key"]) == ("/v1beta1/interactions", KEY)


def test_a_404_from_vertex_with_no_project_says_to_set_one(server, vertex, monkeypatch):
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    with pytest.raises(AssayError, match=r"a key with no project\. Set GOOGLE_CLOUD_PROJECT"):
        ask("gemini", server, error(404))


def ended_by(reason):
    reply = openai_reply('{"ide')
    reply.body["choices"][0]["finish_reason"] = reason
    return reply


@pytest.mark.parametrize(
    ("provider", "fault", "reply"),
    [
        (OpenAI, ended_by("error"), openai_reply()),
        (OpenAI, ended_by("insufficient_system_resource"), openai_reply()),
        (Gemini, gemini_reply("", status="failed", errors=[{"code": "api_error"}]), gemini_reply()),
        (Gemini, gemini_reply("", status="queued"), gemini_reply()),
        (Gemini, gemini_reply("", status="in_progress"), gemini_reply()),
    ],
)
def test_a_server_fault_under_status_200_is_retried(server, waits, provider, fault, reply):
    server.script = [fault, fault, reply]
    got = provider("asked", server.url, CallLimits(sleep=waits.append)).complete("Think.", SCHEMA)
    assert (got.text, got.problem, waits) == (TEXT, None, [2, 4])


def test_a_failed_interaction_is_read_by_its_code(server):
    blocked = ask("gemini", server, gemini_reply("", "blocked", errors=[{"code": "recitation"}]))
    assert blocked.problem == f"{BLOCKED} Its reason: recitation"
    with pytest.raises(Outage, match="quota is exhausted"):
        ask("gemini", server, gemini_reply("", "blocked", errors=[{"code": "quota_exceeded"}]))


def test_a_refused_format_gives_way_to_a_plainer_one_for_good(server):
    needs_strict = error(400, "response_format.json_schema.strict: Field required")
    server.script = [needs_strict, error(422, "This response_format type is unavailable now"), openai_reply()]
    provider = connect("openai", "asked", server.url, None)
    assert [provider.complete("Think.", SCHEMA).text for _ in range(2)] == [TEXT, TEXT]
    formats = [request.body.get("response_format", {}).get("type") for request in server.requests]
    assert formats == ["json_schema", "json_object", None, None]


def test_json_that_the_server_finds_broken_is_a_problem_and_passes_the_check(server):
    broken = error(400, "Failed to generate JSON for json_schema", code="json_validate_failed")
    assert ask("openai", server, broken).problem.startswith(MALFORMED)
    connect("openai", "asked", server.url, None).check()
    assert len(server.requests) == 2


def test_mistrals_chunks_are_joined_and_its_cut_off_is_known(server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    reply = openai_reply([thinking, {"type": "text", "text": TEXT[:5]}, {"type": "text", "text": TEXT[5:]}])
    reply.body["choices"][0]["finish_reason"] = "model_length"
    got = ask("openai", server, reply)
    assert (got.text, got.problem) == (TEXT, TRUNCATED)


def test_a_prompt_that_the_server_seems_to_have_cut_gets_one_warning(server, caplog):
    server.script = [openai_reply()]
    provider = connect("openai", "asked", server.url, None)
    provider.complete("word " * 80, SCHEMA)
    assert not caplog.text
    for _ in range(2):
        provider.complete("word " * 3000, SCHEMA)
    assert caplog.text.count("OLLAMA_CONTEXT_LENGTH") == 1


def test_openai_itself_is_told_to_store_nothing():
    assert OpenAI("asked", None, CallLimits())._options(SCHEMA, CallLimits())["store"] is False
