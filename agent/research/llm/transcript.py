"""Every call to a language model, recorded so that none is paid for twice."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent.record.calls import Call, Reply, read_calls
from agent.research.providers import Provider
from agent.research.researcher import Exhausted
from frozen.errors import AssayError
from frozen.files import append_line


class Replay:
    """Answers from another run's transcript, in place of a provider."""

    def __init__(self, path: Path | None) -> None:
        if not (path and path.is_file()):
            raise AssayError("--provider replay needs --transcript, the transcript.jsonl of an earlier run")
        self._calls = read_calls(path)

    def check(self) -> None:
        if not self._calls:
            raise AssayError("the transcript is empty")

    def reply(self, position: int, role: str) -> Reply:
        if position >= len(self._calls):
            raise Exhausted("the transcript has ended")
        if self._calls[position].role != role:
            raise AssayError(
                f"this run has left the transcript at call {position + 1}: is the data the same?"
            )
        return self._calls[position].reply


class Transcript:
    def __init__(self, path: Path, provider: Provider | Replay | None, position: int) -> None:
        """`position` is the number of calls that the ledger accounts for. Later ones are used again."""
        self.path = path
        self.provider = provider
        self.position = position
        self.calls = read_calls(path)
        self.before_call: Callable[[], None] = lambda: None

    @property
    def tokens(self) -> int:
        return sum(call.reply.tokens for call in self.calls[: self.position])

    def ask(self, prompt: str, schema: dict[str, Any]) -> Reply:
        if self.position >= len(self.calls):
            self.before_call()
            call = Call(role=schema["title"], prompt=prompt, reply=self._new_reply(prompt, schema))
            append_line(self.path, call.model_dump_json())
            self.calls.append(call)
        self.position += 1
        return self.calls[self.position - 1].reply

    def _new_reply(self, prompt: str, schema: dict[str, Any]) -> Reply:
        assert self.provider
        if isinstance(self.provider, Replay):
            return self.provider.reply(self.position, schema["title"])
        return Reply(**self.provider.complete(prompt, schema).model_dump())
