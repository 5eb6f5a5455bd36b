import os

import pytest

from tests.agent.providers.servers import KEY, Server


@pytest.fixture(autouse=True)
def planted_keys(monkeypatch, tmp_path):
    """A developer's own keys, endpoints and proxies stay out of these tests."""
    for variable in list(os.environ):
        if variable.startswith(("GOOGLE_", "GEMINI_", "OPENAI_", "ASSAY_LLM_")):
            monkeypatch.delenv(variable)
    # Plain HTTP needs no certificates, and loading them for each client is most of these tests' time.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def waits():
    """The delays that the retry policy asked for; nothing really sleeps."""
    return []
