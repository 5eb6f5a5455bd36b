"""Any OpenAI-compatible endpoint, through Chat Completions: the one API that all of them serve."""

import openai
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion

from agent.research.providers.contract import BLOCKED, TRUNCATED, Limits, Schema, Usage
from agent.research.providers.endpoint import Answer, Endpoint, refused, unanswered
from agent.research.providers.keys import read_key
from agent.research.providers.retry import Transient
from frozen.errors import AssayError

DEFAULT_MODEL = "gpt-6.2-sol"  # the one that the pinned SDK's README uses
FINISH_PROBLEMS = {"length": TRUNCATED, "content_filter": BLOCKED}


class OpenAI(Endpoint):
    def __init__(self, model: str | None, base_url: str | None, limits: Limits) -> None:
        super().__init__(model or DEFAULT_MODEL, limits)
        key = read_key("OPENAI_API_KEY")
        if key is None and not base_url:
            raise AssayError("--provider openai needs OPENAI_API_KEY, or --base-url for your own server.")
        self.client = openai.OpenAI(api_key=key or "unused", base_url=base_url, max_retries=0)
        # Some servers silently ignore the newer name, while those that need it say so. So start old.
        self.limit_field = "max_tokens"

    def send(self, prompt: str, schema: Schema, limits: Limits) -> Answer:
        try:
            completion = self.client.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                response_format={"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
                extra_body={self.limit_field: limits.output_tokens},
                timeout=limits.timeout,
            )
        except openai.APIStatusError as error:
            if self.limit_field == "max_tokens" and "max_completion_tokens" in error.message:
                self.limit_field = "max_completion_tokens"
                return self.send(prompt, schema, limits)
            return refused(error.response)
        except (openai.APIError, ValueError) as error:
            raise unanswered(error) from None
        return _answer(completion)


def _answer(completion: ChatCompletion) -> Answer:
    # The SDK validates nothing: a gateway's page or error under status 200 arrives here as it was sent.
    if not getattr(completion, "choices", None) or not completion.choices[0].message:
        raise Transient(f"The server sent no completion: {completion}")
    choice = completion.choices[0]
    problem = BLOCKED if choice.message.refusal else FINISH_PROBLEMS.get(choice.finish_reason)
    return Answer(choice.message.content or "", completion.model, _usage(completion.usage), problem)


def _usage(usage: CompletionUsage | None) -> Usage | None:
    """OpenAI counts thinking inside `completion_tokens`; some other servers only inside the total."""
    if usage is None or not usage.prompt_tokens:
        return None
    completion = usage.completion_tokens or 0
    written = max(completion, (usage.total_tokens or 0) - usage.prompt_tokens)
    details = usage.completion_tokens_details
    thinking = (details.reasoning_tokens if details else None) or written - completion
    return Usage(usage.prompt_tokens, written - thinking, thinking)
