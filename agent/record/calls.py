"""transcript.jsonl: one line for each call to a language model."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from frozen.errors import AssayError
from frozen.files import read_lines

FILE = "transcript.jsonl"


class Reply(BaseModel):
    text: str
    model: str
    """As served, which may differ from the name asked for."""
    input_tokens: int
    output_tokens: int
    """Without thinking."""
    thinking_tokens: int = 0
    estimated: bool = False
    """The provider gave no counts, so they come from the text's length."""
    problem: str | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.thinking_tokens


class Call(BaseModel):
    role: str
    prompt: str
    reply: Reply


def read_calls(path: Path) -> list[Call]:
    try:
        return [Call.model_validate_json(line) for line in read_lines(path)]
    except ValidationError:
        raise AssayError(f"{path} is not a transcript, or is damaged") from None
