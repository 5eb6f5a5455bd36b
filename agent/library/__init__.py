"""Ready-made models, and the moves that a researcher can make with them. Blocks are only ever text here."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from frozen.candidate import Candidate
from frozen.files import read_yaml

FOLDER = Path(__file__).parent

Need = Literal[
    "context", "item_columns", "user_columns", "outcomes", "sessions", "warm_items", "warm_users", "findings"
]


class Model(BaseModel, extra="forbid", frozen=True):
    about: str
    blocks: dict[str, str]
    """The variant of each of the six blocks."""
    params: dict[str, Any] = {}


class Move(BaseModel, extra="forbid", frozen=True):
    """Adopt `model`, or change the best experiment so far that is built `on` a model."""

    name: str
    model: str | None = None
    on: str | None = None
    params: dict[str, Any] = {}
    hypothesis: str = Field(max_length=59)
    mechanism: str
    gain: float
    """The gain in primary to expect before any evidence."""
    cost: float
    """Seconds, relative to the other moves."""
    needs: list[Need] = []


class Library(BaseModel, extra="forbid", frozen=True):
    models: dict[str, Model]
    reference: list[str]
    moves: list[Move]


_LIBRARY = Library.model_validate(read_yaml(FOLDER / "models.yaml"))
MODELS, MOVES, REFERENCE = _LIBRARY.models, _LIBRARY.moves, _LIBRARY.reference


def block_files(root: Path) -> list[Path]:
    """Return every block of the library in the tree at `root`. Pinning marks them as shipped."""
    return sorted(root.glob("agent/library/*/*.py"))


def sources(name: str) -> dict[str, str]:
    """The text of each of a model's six blocks."""
    return {
        block: (FOLDER / block / f"{variant}.py").read_text(encoding="utf-8")
        for block, variant in MODELS[name].blocks.items()
    }


def adopt(name: str) -> Candidate:
    """A model as a candidate, with its default params."""
    return Candidate(blocks=sources(name), params=MODELS[name].params)


SCANNING = sources("blend")["build_features"]
"""The block that scans history for features."""
