"""Any OpenAI-compatible endpoint, through Chat Completions: the one API that all of them serve."""

import logging
import re
from typing import Any

import openai
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion

from agent.research.providers.contract import BLOCKED, TRUNCATED, Limits, Schema, Usage
from agent.research.providers.endpoint import CODES, Answer, Endpoint, error_code, refused, unanswered
from agent.research.providers.keys import read_key
from agent.research.providers.retry import Transient
from frozen.errors import AssayError

DEFAULT_MODEL = "gpt-6.2-sol"  # the one that the pinned SDK's README uses
FINISH_PROBLEMS = {"length": TRUNCATED, "model_length": TRUNCATED, "content_filter": BLOCKED}
FORMATS = ("json_schema", "json_object", None)
"""Best first. Every prompt lists its fields, so a server that takes no schema can still answer."""
ABOUT_THE_FORMAT = re.compile(
    r"response_format|json_schema|json_object|\bstrict\b|structured output", re.IGNORECASE
)
MOST_CHARACTERS_PER_TOKEN = 6

log = logging.getLogger(__name__)


class OpenAI(Endpoint):
    def __init__(self, model: str | None, base_url: str | None, limits: Limits) -> None:
        super().__init__(model or DEFAULT_MODEL, limits)
        key = read_key("OPENAI_API_KEY")
        if key is None and not base_url:
            raise AssayError("--provider openai needs OPENAI_API_KEY, or --base-url for your own server.")
        self.client = openai.OpenAI(api_key=key or "unused", base_url=base_url, max_retries=0)
        # Some servers silently ignore the newer name, while those that need it say so. So start old.
        self.limit_field = "max_tokens"
        self.formats = list(FORMATS)
        self._has_warned = False

    def send(self, prompt: str, schema: Schema, limits: Limits) -> Answer:
        try:
            completion = self.client.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                extra_body=self._options(schema, limits),
                timeout=limits.timeout,
            )
        except openai.APIStatusError as error:
            return self.send(prompt, schema, limits) if self._adapt(error) else refused(error.response)
        except (openai.APIError, ValueError) as error:
            raise unanswered(error) from None

        answer = _answer(completion)
        if answer.usage:
            self._warn_if_cut(prompt, answer.usage.input)
        return answer

    def _options(self, schema: Schema, limits: Limits) -> dict[str, Any]:
        options: dict[str, Any] = {self.limit_field: limits.output_tokens}
        if self.formats[0]:
            options["response_format"] = {"type": self.formats[0]}
        if self.formats[0] == "json_schema":
            options["response_format"]["json_schema"] = {"name": "reply", "schema": schema}
        if limits.thinking:
            options["reasoning_effort"] = limits.thinking
        # OpenAI keeps completions unless it is told not to, and some other servers refuse the field.
        if self.client.base_url.host.endswith(".openai.com"):
            options["store"] = False
        return options

    def _adapt(self, error: openai.APIStatusError) -> bool:
        """Give up the option that the server objects to. Returns whether there was one."""
        if self.limit_field == "max_tokens" and "max_completion_tokens" in error.message:
            self.limit_field = "max_completion_tokens"
            return True

        blames_the_request = error.status_code in (400, 422) and error_code(error.response) not in CODES
        if blames_the_request and self.formats[0] and ABOUT_THE_FORMAT.search(error.message):
            del self.formats[0]
            return True
        return False

    def _warn_if_cut(self, prompt: str, tokens: int) -> None:
        if len(prompt) > max(MOST_CHARACTERS_PER_TOKEN * tokens, 2000) and not self._has_warned:
            self._has_warned = True
            log.warning(
                f"The server counted {tokens:,} tokens in a prompt of {len(prompt):,} characters, "
                "so it may have cut the prompt. "
                "Give it a longer context: for Ollama, OLLAMA_CONTEXT_LENGTH=16384."
            )


def _answer(completion: ChatCompletion) -> Answer:
    # The SDK validates nothing: a gateway's page or error under status 200 arrives here as it was sent.
    if not getattr(completion, "choices", None) or not completion.choices[0].message:
        raise Transient(f"The server sent no completion: {completion}")
    choice = completion.choices[0]
    problem = BLOCKED if choice.message.refusal else FINISH_PROBLEMS.get(choice.finish_reason)
    return Answer(_text(choice.message.content), completion.model, _usage(completion.usage), problem)


def _text(content: str | list[dict[str, Any]] | None) -> str:
    """Mistral may send a list of chunks, of which some are its thinking."""
    if isinstance(content, list):
        return "".join(chunk.get("text", "") for chunk in content if chunk.get("type") == "text")
    return content or ""


def _usage(usage: CompletionUsage | None) -> Usage | None:
    """OpenAI counts thinking inside `completion_tokens`; some other servers only inside the total."""
    if usage is None or not usage.prompt_tokens:
        return None
    completion = usage.completion_tokens or 0
    written = max(completion, (usage.total_tokens or 0) - usage.prompt_tokens)
    details = usage.completion_tokens_details
    thinking = (details.reasoning_tokens if details else None) or written - completion
    return Usage(usage.prompt_tokens, written - thinking, thinking)
