"""What becomes of a candidate in the stages that run it."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from frozen.refusal import Refusal

Series = dict[str, dict[str, list[tuple[int, float]]]]
"""What blocks gave to `ctx.log`: by fit and then by name, each point's step and value."""


class Status(BaseModel):
    """Handed from guard to validate to judge. After a refusal they only pass it on."""

    candidate: str
    sandbox: str
    refusal: Refusal | None = None
    warnings: list[str] = []
    curve: list[float] = []
    series: Series = {}
    findings: int = 0
    """How many features it reported from validation's history."""
    unexplained: float = 0
    """What weak terms would add to the log likelihood in the earliest history, which judges nothing."""

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())
