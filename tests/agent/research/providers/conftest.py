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
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def waits():
    """The delays that the retry policy asked for; nothing really sleeps."""
    return []
