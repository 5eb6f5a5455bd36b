"""Gemini, through google-genai's Interactions API, with a key or on Vertex AI."""

import os
from typing import Any

from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError

# The Interactions API does not raise `genai.errors.APIError`, and its own errors have no public home.
from google.genai._interactions_errors import APIError, APIStatusError
from google.genai.interactions import Interaction
from google.genai.types import HttpOptions, HttpRetryOptions

from agent.research.providers.contract import BLOCKED, TRUNCATED, Limits, Schema, Usage
from agent.research.providers.endpoint import Answer, Endpoint, refused, unanswered
from agent.research.providers.keys import read_key
from agent.research.providers.retry import Transient, quotable
from frozen.errors import AssayError

DEFAULT_MODEL = "gemini-4-hydrogen"  # the one that the pinned SDK's README uses
OUTPUT_TOKENS = 65_536
"""Thinking counts against this limit too."""
VERTEX_SWITCHES = ("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
VERTEX_ADVICE = "Set GOOGLE_CLOUD_PROJECT, and run `gcloud auth application-default login`."


class Gemini(Endpoint):
    def __init__(self, model: str | None, base_url: str | None, limits: Limits) -> None:
        super().__init__(model or DEFAULT_MODEL, limits)
        options = HttpOptions(base_url=base_url, retry_options=HttpRetryOptions(attempts=1))
        self.client = genai.Client(**_identity(), http_options=options)

    def send(self, prompt: str, schema: Schema, limits: Limits) -> Answer:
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
        except APIStatusError as error:
            return refused(error.response)
        except (APIError, ValueError, GoogleAuthError) as error:
            cause = error if isinstance(error, GoogleAuthError) else error.__cause__
            if isinstance(cause, GoogleAuthError) and not isinstance(cause, TransportError):
                problem = f"Vertex AI has no credentials that work. {VERTEX_ADVICE} {quotable(str(cause))}"
                raise AssayError(problem) from None
            raise unanswered(error) from None
        # The SDK validates nothing: a gateway's error under status 200 arrives as an empty interaction.
        if not isinstance(interaction, Interaction) or not interaction.status:
            raise Transient(f"The server sent no interaction: {getattr(interaction, 'error', interaction)}")
        return Answer(
            interaction.output_text or "", interaction.model, _usage(interaction), _problem(interaction)
        )


def _identity() -> dict[str, Any]:
    """The client's arguments that say which service to call, and as whom."""
    switch = next((os.environ[name] for name in VERTEX_SWITCHES if name in os.environ), "")
    on_vertex, project = switch.lower() in ("true", "1"), os.environ.get("GOOGLE_CLOUD_PROJECT")
    if on_vertex and project:
        location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        return {"vertexai": True, "project": project, "location": location}

    key = read_key("GOOGLE_API_KEY", "GEMINI_API_KEY")  # the SDK's own order
    if key is None and on_vertex:
        raise AssayError(f"Vertex AI needs a project, or a key in GOOGLE_API_KEY. {VERTEX_ADVICE}")
    if key is None:
        raise AssayError("--provider gemini needs a key: set GEMINI_API_KEY.")
    return {"vertexai": on_vertex, "api_key": key}


def _usage(interaction: Interaction) -> Usage | None:
    usage = interaction.usage
    if usage is None or not usage.total_input_tokens:
        return None
    return Usage(usage.total_input_tokens, usage.total_output_tokens or 0, usage.total_thought_tokens or 0)


def _problem(interaction: Interaction) -> str | None:
    """The SDK raises nothing for a truncated or blocked reply: only the status tells."""
    if interaction.status == "completed":
        return None
    if interaction.status in ("incomplete", "budget_exceeded", "requires_continuation"):
        return TRUNCATED
    reasons = "; ".join(error.message or error.code or "" for error in interaction.errors or [])
    return quotable(f"{BLOCKED} Its reason: {reasons or interaction.status}")
