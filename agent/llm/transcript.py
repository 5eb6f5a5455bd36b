"""Every call to a language model, recorded so that none is paid for twice."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from agent.providers import Provider, Reply
from agent.researcher import Exhausted
from frozen.errors import AssayError
from frozen.files import append_line, read_lines


class Call(BaseModel):
    role: str
    prompt: str
    reply: Reply


class Transcript:
    def __init__(self, path: Path, provider: Provider | None, position: int) -> None:
        """`position` is the number of calls that the ledger accounts for. Later ones are used again."""
        self.path, self.provider, self.position, self.calls = path, provider, position, read_calls(path)
        self.before_call: Callable[[], None] = lambda: None

    @property
    def tokens(self) -> int:
        return sum(call.reply.tokens for call in self.calls[: self.position])

    def ask(self, prompt: str, schema: dict[str, Any]) -> Reply:
        if self.position >= len(self.calls):
            assert self.provider
            self.before_call()
            if isinstance(self.provider, Replay):
                self.provider.position = self.position
            call = Call(role=schema["title"], prompt=prompt, reply=self.provider.complete(prompt, schema))
            append_line(self.path, call.model_dump_json())
            self.calls.append(call)
        self.position += 1
        return self.calls[self.position - 1].reply


class Replay:
    """The provider that answers from another run's transcript."""

    def __init__(self, path: Path | None) -> None:
        if not (path and path.is_file()):
            raise AssayError("--provider replay needs --transcript, the transcript.jsonl of an earlier run")
        self.calls, self.position = read_calls(path), 0

    def check(self) -> None:
        if not self.calls:
            raise AssayError("the transcript is empty")

    def complete(self, prompt: str, schema: dict[str, Any]) -> Reply:
        if self.position >= len(self.calls):
            raise Exhausted("the transcript has ended")
        if (call := self.calls[self.position]).role != schema["title"]:
            raise AssayError(
                f"this run has left the transcript at call {self.position + 1}: is the data the same?"
            )
        return call.reply


def read_calls(path: Path) -> list[Call]:
    try:
        return [Call.model_validate_json(line) for line in read_lines(path)]
    except ValidationError:
        raise AssayError(f"{path} is not a transcript, or is damaged") from None
