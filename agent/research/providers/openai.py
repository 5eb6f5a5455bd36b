"""Any OpenAI-compatible endpoint, through Chat Completions: the one API that all of them serve."""

import logging
import os
import re
from typing import Any

import openai

from agent.research.providers.contract import BLOCKED, TRUNCATED, CallLimits, Schema, Usage
from agent.research.providers.endpoint import (
    CODES,
    Answer,
    Endpoint,
    decoded,
    error_code,
    field,
    token_count,
    unanswered,
)
from agent.research.providers.keys import (
    NO_KEY,
    OTHER_KEY_ADVICE,
    other_servers_key,
    read_key,
    without_variables,
)
from agent.research.providers.retry import Transient
from frozen.errors import AssayError

DEFAULT_MODEL = "gpt-6.2-sol"  # the one that the pinned SDK's README uses
OWN_HOSTS = r"([\w-]+\.)?api\.openai\.com"
URL_VARIABLE = "OPENAI_BASE_URL"
FINISH_FAULTS = ("error", "abort", "insufficient_system_resource")
"""How OpenRouter, vLLM and DeepSeek say, under status 200, that the server gave up."""
FINISH_PROBLEMS = {"length": TRUNCATED, "model_length": TRUNCATED, "content_filter": BLOCKED}
FORMATS = ("json_schema", "json_object", None)
"""Best first. Every prompt lists its fields, so a server that takes no schema can still answer."""
ABOUT_THE_FORMAT = re.compile(
    r"response_format|json_schema|json_object|\bstrict\b|structured output", re.IGNORECASE
)
MOST_CHARACTERS_PER_TOKEN = 6

log = logging.getLogger(__name__)


class OpenAI(Endpoint):
    def __init__(self, model: str | None, base_url: str | None, limits: CallLimits) -> None:
        super().__init__(model or DEFAULT_MODEL, limits)
        if key := other_servers_key(base_url, OWN_HOSTS, URL_VARIABLE):
            self.key_advice = OTHER_KEY_ADVICE
            address = base_url or os.environ[URL_VARIABLE]
            with without_variables("OPENAI_"):
                self.client = _client(key, address)
        else:
            self.key_advice = "Check the key in OPENAI_API_KEY."
            key = read_key("OPENAI_API_KEY")
            if key is None and not base_url:
                raise AssayError("--provider openai needs OPENAI_API_KEY, or --base-url for your own server.")
            self.client = _client(key or NO_KEY, base_url)

        # Some servers silently ignore the newer name, while those that need it say so. So start old.
        self.limit_field = "max_tokens"
        self.formats = list(FORMATS)
        self._has_warned = False

    def send(self, prompt: str, schema: Schema, limits: CallLimits) -> Answer:
        try:
            response = self.client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                extra_body=self._options(schema, limits),
                timeout=limits.timeout,
            )
        except openai.APIStatusError as error:
            if self._drop_refused_option(error):
                return self.send(prompt, schema, limits)
            return self.refused(error.response)
        except Exception as error:  # a body that is not the API's can make the SDK raise anything
            raise unanswered(error) from None

        answer = _answer(response.text)
        if answer.usage:
            self._warn_if_cut(prompt, answer.usage.input)
        return answer

    def _options(self, schema: Schema, limits: CallLimits) -> dict[str, Any]:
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

    def _drop_refused_option(self, error: openai.APIStatusError) -> bool:
        """Give up the option that the server objects to, and return whether there was one."""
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


def _client(key: str, base_url: str | None) -> openai.OpenAI:
    http = openai.DefaultHttpxClient(follow_redirects=False)
    return openai.OpenAI(api_key=key, base_url=base_url, max_retries=0, http_client=http)


def _answer(body: str) -> Answer:
    completion = decoded(body)
    choice = field(completion, dict, "choices", 0)
    message = field(choice, dict, "message")
    ending = field(choice, str, "finish_reason") or ""
    if ending in FINISH_FAULTS:
        raise Transient(
            f"The server gave up with `{ending}`: {field(choice, str, 'error', 'message') or body}"
        )
    if message is None:
        raise Transient(f"The server sent no completion: {body}")

    problem = BLOCKED if message.get("refusal") else FINISH_PROBLEMS.get(ending)
    usage = _usage(field(completion, dict, "usage"))
    return Answer(_text(message), field(completion, str, "model"), usage, problem)


def _text(message: object) -> str:
    """Return the message's text. Mistral may send a list of chunks, of which some are its thinking."""
    chunks = field(message, list, "content") or []
    texts = [field(chunk, str, "text") or "" for chunk in chunks if field(chunk, str, "type") == "text"]
    return field(message, str, "content") or "".join(texts)


def _usage(usage: object) -> Usage | None:
    """Return the token counts. Thinking is inside `completion_tokens` or, on some servers, the total."""
    prompt = token_count(usage, "prompt_tokens")
    if not prompt:
        return None
    completion = token_count(usage, "completion_tokens")
    written = max(completion, token_count(usage, "total_tokens") - prompt)
    thinking = token_count(usage, "completion_tokens_details", "reasoning_tokens") or written - completion
    return Usage(prompt, max(written - thinking, 0), thinking)
