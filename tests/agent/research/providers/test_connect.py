import subprocess
import sys

import pytest

from agent.research.providers import connect
from frozen.errors import AssayError
from tests.agent.research.providers.servers import KEY


def test_importing_the_package_loads_no_sdk(pytestconfig):
    code = "import sys, agent.research.providers; print({'openai', 'google.genai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath) == b"set()\n"


@pytest.mark.parametrize("name", ["gemini", "openai"])
def test_connecting_sends_nothing(server, name):
    connect(name, None, server.url, None)
    assert server.requests == []


@pytest.mark.parametrize(("name", "variable"), [("gemini", "GEMINI_API_KEY"), ("openai", "OPENAI_API_KEY")])
def test_a_missing_key_names_its_variable(server, monkeypatch, name, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(AssayError, match=variable):
        connect(name, None, None, None)


def test_a_damaged_key_is_refused_without_being_quoted(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n{KEY}")
    with pytest.raises(AssayError, match="OPENAI_API_KEY holds") as raised:
        connect("openai", None, server.url, None)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "base_url", "command", "message"),
    [
        ("other", None, None, "Unknown provider 'other'"),
        ("openai", "127.0.0.1/v1", None, "must be an HTTP address"),
        ("gemini", "http://127.0.0.1:port", None, "must be an HTTP address"),
        ("command", None, None, "needs --command"),
        ("command", None, "ask 'open", "No closing quotation"),
    ],
)
def test_bad_settings_name_their_cause(name, base_url, command, message):
    with pytest.raises(AssayError, match=message):
        connect(name, None, base_url, command)


@pytest.mark.parametrize("value", ["0", "-1", "soon"])
def test_a_bad_limit_names_its_variable(monkeypatch, value):
    monkeypatch.setenv("ASSAY_LLM_TIMEOUT", value)
    with pytest.raises(AssayError, match="ASSAY_LLM_TIMEOUT"):
        connect("command", None, None, "cat")
