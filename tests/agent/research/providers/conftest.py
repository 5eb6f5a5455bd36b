import json
import os

import certifi
import pytest

from tests.agent.research.providers.servers import KEY, Server


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """Plain HTTP needs none, and loading the whole bundle for each client is slow."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    path = tmp_path_factory.mktemp("tls") / "one.pem"
    path.write_text(first + end)
    return path


@pytest.fixture(autouse=True)
def planted_keys(monkeypatch, one_certificate):
    """A developer's own keys, endpoints and proxies stay out of these tests."""
    for variable in list(os.environ):
        if variable.startswith(("GOOGLE_", "GEMINI_", "OPENAI_", "ASSAY_LLM_")):
            monkeypatch.delenv(variable)
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def stranger():
    """A server that no variable names."""
    server = Server()
    yield server
    server.close()


@pytest.fixture
def server(planted_keys, monkeypatch):
    """A stand-in for the provider, which gets its key because the SDKs' own variables name it."""
    server = Server()
    for variable in ("OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"):
        monkeypatch.setenv(variable, server.url)
    yield server
    server.close()


@pytest.fixture
def vertex(server, monkeypatch, tmp_path):
    """A login such as gcloud leaves, whose tokens come from the loopback server."""
    monkeypatch.setattr("google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", f"{server.url}/token")
    login = {"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r"}
    (tmp_path / "login.json").write_text(json.dumps(login | {"quota_project_id": "shop"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "login.json"))
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "europe-west4")


@pytest.fixture
def waits():
    """The delays that the retry policy asked for; nothing really sleeps."""
    return []
