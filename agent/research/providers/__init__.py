"""Ways to reach a language model. An SDK is imported only once the user has named its provider."""

from pydantic import AnyHttpUrl

from agent.record.calls import Reply
from agent.research.providers.contract import CallLimits, Outage, Provider
from agent.research.providers.parsing import parse, unfence
from frozen.errors import AssayError

__all__ = ["Outage", "Provider", "Reply", "connect", "parse", "unfence"]


def connect(name: str, model: str | None, base_url: str | None, command: str | None) -> Provider:
    """Build the named provider. Nothing is sent until `check` or `complete` is called."""
    limits = CallLimits.from_environment()
    if name == "command":
        from agent.research.providers.command import Command

        return Command(command or "", model, limits)
    try:
        base_url = str(AnyHttpUrl(base_url)) if base_url else None
    except ValueError:
        raise AssayError("--base-url must be an HTTP address, such as http://127.0.0.1:8080/v1.") from None
    if name == "gemini":
        from agent.research.providers.gemini import OUTPUT_TOKENS, Gemini

        return Gemini(model, base_url, CallLimits.from_environment(OUTPUT_TOKENS))
    if name == "openai":
        from agent.research.providers.openai import OpenAI

        return OpenAI(model, base_url, limits)
    raise AssayError(f"Unknown provider {name!r}: choose gemini, openai or command.")
