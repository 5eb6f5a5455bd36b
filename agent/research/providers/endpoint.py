"""What the providers behind an HTTP API share: the check, and what each failed request means."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from agent.record.calls import Reply
from agent.research.providers.contract import (
    BLOCKED,
    MALFORMED,
    TOO_LONG,
    TRUNCATED,
    CallLimits,
    Outage,
    Schema,
    Usage,
    estimate_usage,
    reply_of,
)
from agent.research.providers.retry import Transient, retry, safe_excerpt
from frozen.errors import AssayError

T = TypeVar("T")

CHECK_SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
CHECK_TIMEOUT = 10.0
MOST_TOKENS = 10**9

GEMINI_BLOCKS = (
    "safety",
    "recitation",
    "language",
    "prohibited_content",
    "spii",
    "blocklist",
    "content_blocked",
)
CODES = dict.fromkeys(GEMINI_BLOCKS, BLOCKED) | {"json_validate_failed": MALFORMED}
"""The values of `error.code` that blame one prompt or one reply."""
QUOTA_CODES = ("quota_exceeded", "insufficient_quota")

# Other servers have no code for these cases, so their words have to be read.
QUOTA = re.compile(r"insufficient_quota|per[ _-]?day", re.IGNORECASE)
PROBLEMS = {
    TOO_LONG: r"context[ _](length|size|window)|exceeds the maximum number of tokens|prompt is too long",
    BLOCKED: r"content[ _](filter|policy)|invalid_prompt|prohibited[ _]content|safety",
    TRUNCATED: r"output limit was reached",
}
ABOUT_THE_LIMIT = re.compile(r"max_?(completion_?|output_?|new_)?tokens|in the completion", re.IGNORECASE)
LIMIT_ADVICE = "Set ASSAY_LLM_MAX_OUTPUT_TOKENS to a length of reply that this model allows."
ADDRESS_ADVICE = "Check --model and --base-url."


class Response(Protocol):
    """The part of an HTTP response that both SDKs' errors carry."""

    @property
    def status_code(self) -> int: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def text(self) -> str: ...


class Answer(NamedTuple):
    """What a server said, which may leave out the model and the token counts."""

    text: str
    model: str | None
    usage: Usage | None
    problem: str | None


class Endpoint(ABC):
    """The base of the HTTP providers. Each adds `send`, which makes one request in its own wire format."""

    key_advice: str
    """What to do when the server refuses the credentials."""
    address_advice = ADDRESS_ADVICE
    """What to do when it answers 404."""

    def __init__(self, model: str, limits: CallLimits) -> None:
        self.model = model
        self.served = model  # a refusal names no model, and a local server ignores the name asked for
        self.limits = limits

    @abstractmethod
    def send(self, prompt: str, schema: Schema, limits: CallLimits) -> Answer: ...

    def check(self) -> None:
        # A real call, because a list of models is often served without a key and says nothing of quota.
        timeout = min(self.limits.timeout, CHECK_TIMEOUT)
        brief = replace(self.limits, output_tokens=16, timeout=timeout, attempts=2)
        retry(lambda: self._attempt('Reply with the JSON {"ok": true}', CHECK_SCHEMA, brief), brief)

    def complete(self, prompt: str, schema: Schema) -> Reply:
        return retry(lambda: self._attempt(prompt, schema, self.limits), self.limits)

    def _attempt(self, prompt: str, schema: Schema, limits: CallLimits) -> Reply:
        text, model, usage, problem = self.send(prompt, schema, limits)
        counts = usage or estimate_usage(prompt, schema, text)
        self.served = model or self.served
        return reply_of(text, self.served, counts, problem, estimated=usage is None)

    def refused(self, response: Response) -> Answer:
        """Return an answer with a problem if only this prompt is at fault. Raise for any other HTTP error."""
        status, body = response.status_code, response.text
        reason = safe_excerpt(f"HTTP {status}: {body}")
        code = error_code(response)
        if code in CODES:
            return Answer("", None, Usage(0, 0, 0), f"{CODES[code]} Its code: {code}")
        if status == 402 or code in QUOTA_CODES or (status == 429 and QUOTA.search(body)):
            raise out_of_quota(reason) from None
        if status in (408, 409, 429) or status >= 500:
            raise Transient(reason, _requested_delay(response)) from None

        problem = problem_in(body)
        if status < 400:
            target = safe_excerpt(response.headers.get("location", "another address"))
            advice = f"It redirects to {target}, and a key follows no redirect. Correct --base-url."
        elif status in (401, 403):
            advice = self.key_advice
        elif status == 404:
            advice = self.address_advice
        elif problem != TRUNCATED and ABOUT_THE_LIMIT.search(body):
            advice = LIMIT_ADVICE
        elif problem:
            return Answer("", None, Usage(0, 0, 0), problem)
        else:
            advice = f"{self.key_advice} {ADDRESS_ADVICE}"
        raise AssayError(f"The provider refused the request. {advice} {reason}") from None


def field(body: Any, kind: type[T], *path: str | int) -> T | None:
    """Return the value at this path in a server's answer, or None if it is absent or of another type.

    Neither SDK validates what it is sent, so nothing is read from an answer in any other way.
    """
    for step in path:
        if isinstance(step, int):
            body = body[step] if isinstance(body, list) and step < len(body) else None
        else:
            body = body.get(step) if isinstance(body, dict) else getattr(body, step, None)
    return body if isinstance(body, kind) else None


def token_count(usage: object, *path: str) -> int:
    """Return the count at this path, or 0 if there is none that could be true."""
    count = field(usage, int, *path) or field(usage, float, *path) or 0
    return int(count) if 0 < count < MOST_TOKENS else 0


def decoded(text: str) -> object:
    """Return a body's JSON, or None if it has none."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def error_code(response: Response) -> str:
    """Return the body's `error.code` in lower case, or an empty string."""
    return (field(decoded(response.text), str, "error", "code") or "").lower()


def problem_in(words: str) -> str | None:
    """Return the problem that a server's words describe, if they blame the prompt or the reply."""
    for problem, pattern in PROBLEMS.items():
        if re.search(pattern, words, re.IGNORECASE):
            return problem
    return None


def out_of_quota(reason: str) -> Outage:
    return Outage(f"The provider's quota is exhausted. {reason}")


def unanswered(error: Exception) -> Transient:
    """Return the error for a timeout, a failed connection, or a body that is not the API's."""
    return Transient(f"No usable answer from the server: {error.__cause__ or error}")


def _requested_delay(response: Response) -> float:
    """Return the seconds to wait, from Retry-After, or else from Google's RetryInfo or message."""
    with suppress(InvalidHeader, ValueError, OverflowError):  # older urllib3 lets an impossible year through
        return Retry().parse_retry_after(response.headers.get("retry-after", ""))

    found = re.search(r'(?:"retryDelay":\s*"|retry in )(\d+(?:\.\d+)?)s', response.text)
    return float(found[1]) if found else 0.0
