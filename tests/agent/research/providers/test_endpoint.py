"""Both real SDKs against a loopback server: the same failure has the same outcome."""

import logging
import traceback
from dataclasses import replace

import pytest

from agent.research.providers import Outage, Reply
from agent.research.providers.contract import BLOCKED, EMPTY, TOO_LONG, TRUNCATED, CallLimits
from agent.research.providers.gemini import Gemini
from agent.research.providers.openai import OpenAI
from frozen.errors import AssayError
from tests.agent.research.providers.servers import (
    DROP,
    HANG,
    KEY,
    SCHEMA,
    TEXT,
    Response,
    error,
    gemini_reply,
    openai_reply,
)


@pytest.fixture(params=[Gemini, OpenAI])
def provider(request, server, waits):
    return request.param("asked", server.url, CallLimits(sleep=waits.append))


@pytest.fixture
def reply(provider):
    return gemini_reply if isinstance(provider, Gemini) else openai_reply


def test_a_reply_has_the_served_model_and_counts_thinking_once(provider, server, reply):
    server.script = [reply()]
    got = provider.complete("Think.", SCHEMA)
    assert got == Reply(text=TEXT, model="served", input_tokens=100, output_tokens=20, thinking_tokens=7)
    assert got.tokens == 127


def test_missing_counts_are_estimated(provider, server, reply):
    server.script = [reply(usage=None, model=None)]
    got = provider.complete("p" * 398, {})
    assert got == Reply(text=TEXT, model="asked", input_tokens=100, output_tokens=4, estimated=True)


@pytest.mark.parametrize(
    ("text", "ending", "problem"),
    [('{"ide', "truncated", TRUNCATED), ("", "blocked", BLOCKED), ("", "done", EMPTY)],
)
def test_an_unusable_reply_has_a_problem_and_its_tokens(provider, server, reply, text, ending, problem):
    server.script = [reply(text, ending)]
    got = provider.complete("Think.", SCHEMA)
    assert got.problem.startswith(problem)
    assert (got.text, got.tokens, len(server.requests)) == (text, 127, 1)


@pytest.mark.parametrize(
    ("refusal", "problem"),
    [
        (error(400, "request (9000 tokens) exceeds the available context size (8192 tokens)"), TOO_LONG),
        (error(400, code="context_length_exceeded"), TOO_LONG),
        (error(400, "The input token count exceeds the maximum number of tokens allowed"), TOO_LONG),
        (error(400, code="content_filter"), BLOCKED),
        (error(400, "Could not finish because max_tokens or model output limit was reached"), TRUNCATED),
    ],
)
def test_a_refused_prompt_is_a_problem_and_no_outage(provider, server, reply, refusal, problem):
    server.script = [reply(), refusal]
    provider.check()
    got = provider.complete("Think.", SCHEMA)
    assert (got.problem, got.model, got.tokens, len(server.requests)) == (problem, "served", 0, 2)


@pytest.mark.parametrize(
    ("failure", "wait"),
    [
        (error(429, headers={"retry-after": "41"}), 41),
        (error(429, details=[{"@type": "google.rpc.RetryInfo", "retryDelay": "37.5s"}]), 37.5),
        (error(429, "Please retry in 12.25s."), 12.25),
        (error(429, headers={"retry-after": "soon"}), 2),
        (error(503, headers={"retry-after": "9"}), 9),
    ],
)
def test_a_rate_limit_waits_as_long_as_the_server_asks(provider, server, reply, waits, failure, wait):
    server.script = [failure, reply()]
    assert provider.complete("Think.", SCHEMA).text == TEXT
    assert waits == [wait]


@pytest.mark.parametrize(
    "failure",
    [
        error(500),
        DROP,
        Response("<html>Bad gateway</html>", 502, {"content-type": "text/html"}),
        Response("<html>Sign in</html>", 200, {"content-type": "text/html"}),
        Response('{"id": "1", "mo'),
        Response([]),
        error(200, "upstream failed"),
    ],
)
def test_a_server_fault_or_malformed_body_is_retried(provider, server, reply, waits, failure):
    server.script = [failure, reply()]
    assert provider.complete("Think.", SCHEMA).text == TEXT
    assert waits == [2]


def test_a_timeout_is_retried(provider, server, waits):
    server.script = [HANG]
    provider.limits = replace(provider.limits, timeout=0.1, attempts=2)
    with pytest.raises(Outage, match="timed out"):
        provider.complete("Think.", SCHEMA)
    assert waits == [2]


def test_retries_run_out_as_an_outage_and_the_sdk_adds_none(provider, server, waits):
    server.script = [error(503, "overloaded")]
    with pytest.raises(Outage, match=r"6 times.*HTTP 503.*overloaded"):
        provider.complete("Think.", SCHEMA)
    assert (waits, len(server.requests)) == ([2, 4, 8, 16, 32], 6)


@pytest.mark.parametrize(
    "failure",
    [
        error(429, code="insufficient_quota"),
        error(429, details=[{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}]),
        error(402, "Insufficient credits"),
        error(429, headers={"retry-after": "3600"}),
        error(429, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}),
    ],
)
def test_an_exhausted_quota_is_an_outage_at_once(provider, server, waits, failure):
    server.script = [failure]
    with pytest.raises(Outage):
        provider.complete("Think.", SCHEMA)
    assert (waits, len(server.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (error(401, "Incorrect API key"), "Check the key"),
        (error(400, "API key not valid"), "API key not valid"),
        (error(403, "Suspended under the content policy"), "Check the key"),
        (error(404, "No such model"), "Check --model"),
    ],
)
def test_check_fails_at_once_on_a_wrong_key_or_model(provider, server, waits, failure, message):
    server.script = [failure]
    with pytest.raises(AssayError, match=message) as raised:
        provider.check()
    assert not isinstance(raised.value, Outage)
    assert (waits, len(server.requests)) == ([], 1)


@pytest.mark.parametrize(
    "words",
    [
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "max_output_tokens must be at most 8192",
        "The maximum context length is 8192, but you requested 4000 in the messages, 16384 in the completion",
    ],
)
def test_a_refused_output_limit_names_its_variable(provider, server, words):
    server.script = [error(400, words)]
    with pytest.raises(AssayError, match=r"ASSAY_LLM_MAX_OUTPUT_TOKENS.*8192"):
        provider.complete("Think.", SCHEMA)


def test_check_fails_after_one_short_wait_when_nothing_listens(provider, server, waits):
    server.close()
    with pytest.raises(AssayError, match="refused"):
        provider.check()
    assert waits == [2]


def test_check_asks_for_few_tokens_and_accepts_a_cut_off_reply(provider, server, reply):
    server.script = [reply("", "truncated")]
    provider.check()
    (request,) = server.requests
    assert (request.body.get("max_tokens") or request.body["generation_config"]["max_output_tokens"]) == 16


@pytest.mark.parametrize("status", [200, 400, 401, 402, 429, 500])
def test_an_echoed_key_reaches_no_error_or_log(provider, server, caplog, status):
    caplog.set_level(logging.INFO)
    server.script = [error(status, f"You sent {KEY}")]
    with pytest.raises(AssayError, match=r"You sent \[\w+_API_KEY\]") as raised:
        provider.complete("Think.", SCHEMA)
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_an_echoed_key_reaches_no_reply(provider, server, reply):
    server.script = [reply(f"You sent {KEY}", "blocked", model=KEY, errors=[{"message": KEY}])]
    got = provider.complete("Think.", SCHEMA)
    assert got.text.startswith("You sent [")
    assert KEY not in got.model_dump_json()
