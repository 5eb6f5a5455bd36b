"""Which server gets which credentials."""

import os

import pytest

from agent.research.providers import connect
from agent.research.providers.keys import OTHER_KEY_ADVICE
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

REPLIES = {"gemini": gemini_reply(), "openai": openai_reply()}
PROVIDERS = pytest.mark.parametrize("name", REPLIES)
SECRETS = (
    *("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_WEBHOOK_SECRET"),
    *("GOOGLE_API_KEY", "GOOGLE_GENAI_API_KEY", "GOOGLE_GENAI_ACCESS_TOKEN"),
)


@pytest.fixture(autouse=True)
def every_secret(planted_keys, monkeypatch):
    """All that either SDK reads by itself."""
    for variable in SECRETS:
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nAuthorization: Bearer {KEY}")
    monkeypatch.setenv("GOOGLE_GENAI_DEFAULT_HEADERS", f'{{"X-Gateway": "{KEY}"}}')


def sent_to(server, name, base_url):
    """The path, the headers and the body of one call that works."""
    server.script = [REPLIES[name]]
    assert connect(name, "asked", base_url, None).complete("Think.", SCHEMA).text == TEXT
    [request] = server.requests
    return f"{request.path}\n{request.headers}\n{request.body}"


@PROVIDERS
def test_another_server_gets_no_secret_of_the_providers(stranger, name):
    before = dict(os.environ)
    assert KEY not in sent_to(stranger, name, stranger.url)
    assert os.environ == before


@PROVIDERS
def test_a_variable_that_names_another_port_does_not_help(server, stranger, name):
    assert KEY not in sent_to(stranger, name, stranger.url)


@PROVIDERS
@pytest.mark.parametrize("path", [None, "/v1"])
def test_a_server_that_the_sdks_variable_names_gets_the_key(server, name, path):
    assert KEY in sent_to(server, name, path and server.url + path)


@PROVIDERS
@pytest.mark.parametrize("which", ["server", "stranger"])
def test_assays_own_key_is_sent_in_place_of_the_providers(request, monkeypatch, name, which):
    monkeypatch.setenv("ASSAY_LLM_API_KEY", "sk-for-the-gateway")
    server = request.getfixturevalue(which)
    sent = sent_to(server, name, server.url)
    assert "sk-for-the-gateway" in sent and KEY not in sent


@PROVIDERS
@pytest.mark.parametrize("which", ["server", "stranger"])
def test_a_local_server_needs_no_key(request, monkeypatch, name, which):
    for variable in ("OPENAI_API_KEY", "OPENAI_CUSTOM_HEADERS", "GEMINI_API_KEY", *SECRETS):
        monkeypatch.delenv(variable)
    server = request.getfixturevalue(which)
    assert "Think." in sent_to(server, name, server.url)


def test_another_server_gets_nothing_of_a_vertex_login(server, stranger, vertex):
    sent = sent_to(stranger, "gemini", stranger.url)
    assert not any(word in sent for word in (KEY, "Bearer", "shop"))
    assert server.requests == [], "no token was even fetched"


@pytest.mark.parametrize(
    ("name", "base_url", "is_own"),
    [
        ("openai", None, True),
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://EU.api.openai.com:443/v1", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example.org/v1", False),
        ("openai", "https://api.openai.com@example.org/v1", False),
        ("openai", "https://generativelanguage.googleapis.com/v1beta/openai", False),
        ("gemini", None, True),
        ("gemini", "https://generativelanguage.googleapis.com", True),
        ("gemini", "https://europe-west4-aiplatform.googleapis.com", True),
        ("gemini", "http://generativelanguage.googleapis.com", False),
        ("gemini", "https://storage.googleapis.com", False),
    ],
)
def test_the_providers_own_hosts_are_known_and_never_get_another_servers_key(
    monkeypatch, name, base_url, is_own
):
    monkeypatch.setenv("ASSAY_LLM_API_KEY", "sk-for-the-gateway")
    provider = connect(name, None, base_url, None)  # which sends nothing
    assert (provider.key_advice != OTHER_KEY_ADVICE) == is_own


@PROVIDERS
@pytest.mark.parametrize("status", [302, 307, 308])
def test_a_redirect_is_named_and_not_followed(server, stranger, name, status):
    server.script = [Response("", status, {"location": stranger.url})]
    stranger.script = [REPLIES[name]]
    with pytest.raises(AssayError, match=f"redirects to {stranger.url}"):
        connect(name, "asked", server.url, None).check()
    assert stranger.requests == []


@pytest.mark.parametrize(
    ("name", "which", "variable"),
    [
        ("openai", "stranger", "ASSAY_LLM_API_KEY"),
        ("gemini", "stranger", "ASSAY_LLM_API_KEY"),
        ("openai", "server", "OPENAI_API_KEY"),
        ("gemini", "server", "GOOGLE_API_KEY"),
    ],
)
def test_a_401_names_the_variable_to_set(request, name, which, variable):
    server = request.getfixturevalue(which)
    server.script = [error(401)]
    with pytest.raises(AssayError, match=f"Check the key in {variable}"):
        connect(name, "asked", server.url, None).check()
