"""What the researcher may expect of any provider."""

import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from agent.record.calls import Reply
from agent.research.providers.keys import redact, redact_reply
from frozen.errors import AssayError

Schema = dict[str, Any]

# A problem is shown to the model in the next prompt, so each says what to do about it.
TRUNCATED = "The reply was cut off at the output limit. Answer again more briefly."
BLOCKED = "The provider blocked the reply. Answer again in different words."
EMPTY = "The reply was empty. Answer with one JSON object."
MALFORMED = "The provider found that the reply was not valid JSON. Answer with one JSON object."
TOO_LONG = "The prompt and its reply do not fit the model's context. Keep code and answers short."

CHARACTERS_PER_TOKEN = 4
THINKING_LEVELS = ("minimal", "low", "medium", "high", "xhigh")


class Outage(AssayError):
    """Retries ran out, a quota is exhausted, or no reply can be used. The run stops and can be resumed."""

    exit_code = 75


class Usage(NamedTuple):
    input: int
    output: int
    thinking: int


def reply_of(text: str, model: str, usage: Usage, problem: str | None, *, estimated: bool) -> Reply:
    """Return a reply as it may be recorded: free of keys, and never empty without a problem."""
    return Reply(
        text=encodable(redact_reply(text)),
        model=encodable(redact(model)),
        input_tokens=usage.input,
        output_tokens=usage.output,
        thinking_tokens=usage.thinking,
        estimated=estimated,
        problem=problem or (None if text.strip() else EMPTY),
    )


class Provider(Protocol):
    def check(self) -> None:
        """Raise AssayError within seconds if `complete` cannot work. Spends almost no tokens."""

    def complete(self, prompt: str, schema: Schema) -> Reply:
        """Ask for one JSON object that fits the flat JSON schema. The caller validates it."""


@dataclass(frozen=True)
class CallLimits:
    """What one call may cost, and how it waits between attempts."""

    output_tokens: int = 16_384
    thinking: str | None = None
    """How hard the model is to think. None leaves that to the provider."""
    timeout: float = 900
    attempts: int = 6
    sleep: Callable[[float], None] = time.sleep

    @classmethod
    def from_environment(cls, output_tokens: int | None = None) -> Self:
        """Return the limits that the ASSAY_LLM_ variables set. `output_tokens` is a provider's default."""
        thinking = os.environ.get("ASSAY_LLM_THINKING", "").lower() or None
        if thinking not in (None, *THINKING_LEVELS):
            raise AssayError(
                f"ASSAY_LLM_THINKING must be one of {', '.join(THINKING_LEVELS)}, not {thinking!r}."
            )
        return cls(
            output_tokens=_positive("ASSAY_LLM_MAX_OUTPUT_TOKENS", output_tokens or cls.output_tokens),
            thinking=thinking,
            timeout=_positive("ASSAY_LLM_TIMEOUT", int(cls.timeout)),
        )


def encodable(text: str) -> str:
    """Return the text with `?` for each lone surrogate, which JSON can spell and no file can hold."""
    return text.encode(errors="replace").decode()


def estimate_usage(prompt: str, schema: Schema, text: str) -> Usage:
    """Return token counts estimated from the lengths, so that the budget holds with every provider."""
    sent = len(prompt) + len(json.dumps(schema))
    return Usage(math.ceil(sent / CHARACTERS_PER_TOKEN), math.ceil(len(text) / CHARACTERS_PER_TOKEN), 0)


def _positive(variable: str, default: int) -> int:
    value = os.environ.get(variable) or str(default)
    if not value.isdecimal() or int(value) == 0:
        raise AssayError(f"{variable} must be a positive whole number, not {value!r}.")
    return int(value)
