"""Gemini, through google-genai's Interactions API, with a key or on Vertex AI."""

import os
from typing import Any

from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai.types import HttpOptions, HttpRetryOptions

from agent.research.providers.contract import BLOCKED, TRUNCATED, CallLimits, Schema, Usage
from agent.research.providers.endpoint import (
    CODES,
    QUOTA_CODES,
    Answer,
    Endpoint,
    field,
    out_of_quota,
    problem_in,
    token_count,
    unanswered,
)
from agent.research.providers.keys import NO_KEY, OTHER_KEY_ADVICE, other_servers_key, read_key
from agent.research.providers.retry import Transient, safe_excerpt
from frozen.errors import AssayError

DEFAULT_MODEL = "gemini-4-hydrogen"  # the one that the pinned SDK's README uses
OUTPUT_TOKENS = 65_536
"""Thinking counts against this limit too."""
OWN_HOSTS = r"(generativelanguage|([\w-]+-)?aiplatform|aiplatform\.\w+\.rep)\.googleapis\.com"
KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")  # in the SDK's own order
VERTEX_SWITCHES = ("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
VERTEX_ADVICE = "Set GOOGLE_CLOUD_PROJECT, and run `gcloud auth application-default login`."
NO_PROJECT_ADVICE = f"Vertex AI may not serve the Interactions API to a key with no project. {VERTEX_ADVICE}"
CUT_OFF = ("incomplete", "budget_exceeded", "requires_continuation")


class Gemini(Endpoint):
    def __init__(self, model: str | None, base_url: str | None, limits: CallLimits) -> None:
        super().__init__(model or DEFAULT_MODEL, limits)
        switch = next((os.environ[name] for name in VERTEX_SWITCHES if name in os.environ), "")
        on_vertex = switch.lower() in ("true", "1")
        credentials, self.key_advice = _credentials(base_url, on_vertex)
        if on_vertex and "project" not in credentials:
            self.address_advice = f"{self.address_advice} {NO_PROJECT_ADVICE}"

        options = HttpOptions(
            base_url=base_url,
            retry_options=HttpRetryOptions(attempts=1),
            client_args={"follow_redirects": False},
        )
        self.client = genai.Client(vertexai=on_vertex, **credentials, http_options=options)

    def send(self, prompt: str, schema: Schema, limits: CallLimits) -> Answer:
        thinking: Any = {"thinking_level": limits.thinking} if limits.thinking else {}
        try:
            interaction = self.client.interactions.create(
                model=self.model,
                input=prompt,
                store=False,
                response_format={"type": "text", "mime_type": "application/json", "schema": schema},
                generation_config={"max_output_tokens": limits.output_tokens} | thinking,
                # Each continuation bills the prompt again, beyond the budget that was checked.
                automatic_continuation=False,
                timeout=limits.timeout,
            )
        except Exception as error:  # the Interactions API's errors have no public classes
            response: Any = getattr(error, "response", None) or getattr(error.__cause__, "raw_response", None)
            if response is not None and response.status_code >= 300:
                return self.refused(response)
            cause = error if isinstance(error, GoogleAuthError) else error.__cause__
            if isinstance(cause, GoogleAuthError) and not isinstance(cause, TransportError):
                reason = safe_excerpt(str(cause))
                problem = f"Vertex AI has no credentials that work. {VERTEX_ADVICE} {reason}"
                raise AssayError(problem) from None
            raise unanswered(error) from None

        text = field(interaction, str, "output_text") or ""
        usage = _usage(field(interaction, object, "usage"))
        return Answer(text, field(interaction, str, "model"), usage, _problem(interaction))


def _credentials(base_url: str | None, on_vertex: bool) -> tuple[dict[str, Any], str]:
    """Return the client's arguments that say who calls, and what to do if the server refuses them.

    Given a key, the SDK looks for no other key, login or project.
    """
    url_variable = "GOOGLE_VERTEX_BASE_URL" if on_vertex else "GOOGLE_GEMINI_BASE_URL"
    if key := other_servers_key(base_url, OWN_HOSTS, url_variable):
        return {"api_key": key}, OTHER_KEY_ADVICE

    project = os.environ.get("GOOGLE_CLOUD_PROJECT")
    if on_vertex and project:
        location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        return {"project": project, "location": location}, f"Check the login. {VERTEX_ADVICE}"

    for variable in KEY_VARIABLES:
        if key := read_key(variable):
            return {"api_key": key}, f"Check the key in {variable}."
    if base_url:
        return {"api_key": NO_KEY}, "Check the key in GEMINI_API_KEY."
    if on_vertex:
        raise AssayError(f"Vertex AI needs a project, or a key in GOOGLE_API_KEY. {VERTEX_ADVICE}")
    raise AssayError("--provider gemini needs GEMINI_API_KEY, or --base-url for your own server.")


def _usage(usage: object) -> Usage | None:
    counts = Usage(
        input=token_count(usage, "total_input_tokens"),
        output=token_count(usage, "total_output_tokens"),
        thinking=token_count(usage, "total_thought_tokens"),
    )
    return counts if counts.input else None


def _problem(interaction: object) -> str | None:
    """Return what is wrong with the reply, or raise if the server is at fault. Only the status tells."""
    status = field(interaction, str, "status")
    if status == "completed":
        return None
    if status in CUT_OFF:
        return TRUNCATED
    if not status:  # a gateway's error under status 200 arrives as an empty interaction
        said = field(interaction, str, "error", "message") or field(interaction, str, "error") or "no reason"
        raise Transient(f"The server sent no interaction: {said}")

    errors = field(interaction, list, "errors") or []
    codes = {code.lower() for error in errors if (code := field(error, str, "code"))}
    messages = [message for error in errors if (message := field(error, str, "message"))]
    reason = safe_excerpt("; ".join([*sorted(codes), *messages]) or status)
    if codes.intersection(QUOTA_CODES):
        raise out_of_quota(reason)

    problem = problem_in(reason)
    blames_the_reply = problem or not codes or codes.intersection(CODES)
    if status == "failed" and blames_the_reply:
        return f"{problem or BLOCKED} Its reason: {reason}"
    raise Transient(f"The server left the interaction `{status}`: {reason}")
