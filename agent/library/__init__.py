"""Ready-made models, and the moves that a researcher can make with them. Blocks are only ever text here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from frozen.candidate import Candidate
from frozen.contracts import SIGNATURES
from frozen.errors import AssayError
from frozen.files import read_yaml

FOLDER = Path(__file__).parent

Need = Literal[
    "context",
    "item_columns",
    "user_columns",
    "outcomes",
    "sessions",
    "warm_items",
    "warm_users",
    "findings",
    "residuals",
    "large_log",
]


class LibraryModel(BaseModel, extra="forbid", frozen=True):
    about: str
    follows: str = ""
    """The published method, with its authors and year."""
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
    kind: Literal["features", "model", "loss", "settings"] = "model"
    """What moves of one kind have earned in a run sets what the next is expected to."""
    thorough: bool = False
    """Whether it pays so seldom that only a thorough run plays it."""


class Library(BaseModel, extra="forbid", frozen=True):
    models: dict[str, LibraryModel]
    reference: list[str]
    moves: list[Move]
    params: dict[str, str] = {}
    """What each param means, for a language model."""

    def faults(self) -> Iterator[str]:
        """Yield each name that leads nowhere."""
        known = f"`models` has {', '.join(self.models)}"
        for move in self.moves:
            if (move.model is None) == (move.on is None):
                yield f"the move {move.name!r} needs either a `model` or an `on`"
            elif (move.model or move.on) not in self.models:
                yield f"the move {move.name!r} names the model {move.model or move.on!r}, but {known}"
        yield from (
            f"`reference` names {name!r}, but {known}" for name in self.reference if name not in self.models
        )
        for name, model in self.models.items():
            if model.blocks.keys() != SIGNATURES.keys():
                yield f"the `blocks` of the model {name!r} must be {', '.join(SIGNATURES)}"
            for file in (f"{block}/{variant}.py" for block, variant in model.blocks.items()):
                if not (FOLDER / file).is_file():
                    yield f"the model {name!r} needs agent/library/{file}, which is missing"


def read_library(file: Path) -> Library:
    try:
        found = Library.model_validate(read_yaml(file))
    except ValidationError as error:
        first = error.errors()[0]
        raise AssayError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    for fault in found.faults():
        raise AssayError(f"{file}: {fault}")
    return found


_LIBRARY = read_library(FOLDER / "models.yaml")
MODELS, MOVES, REFERENCE = _LIBRARY.models, _LIBRARY.moves, _LIBRARY.reference
PARAMS = _LIBRARY.params


def block_files(root: Path) -> list[Path]:
    """Return every block of the library in the tree at `root`. Pinning marks them as shipped."""
    return sorted(root.glob("agent/library/*/*.py"))


def sources(name: str) -> dict[str, str]:
    """Return the text of each of a model's six blocks."""
    return {
        block: (FOLDER / block / f"{variant}.py").read_text(encoding="utf-8")
        for block, variant in MODELS[name].blocks.items()
    }


def methods_in(candidate: Candidate) -> list[str]:
    """Return the published methods of the library's models whose `build_model` and `train` it has."""
    same = (
        name
        for name in MODELS
        if all(candidate.blocks[block] == sources(name)[block] for block in ("build_model", "train"))
    )
    return list(dict.fromkeys(MODELS[name].follows for name in same if MODELS[name].follows))


def adopt(name: str) -> Candidate:
    """Return a model as a candidate, with its default params."""
    return Candidate(blocks=sources(name), params=MODELS[name].params)


SCANNING = sources("blend")["build_features"]
"""The block that scans history for features."""
