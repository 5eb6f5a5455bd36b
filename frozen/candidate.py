"""A candidate: six blocks, the modules that they import and the `model` params, known by their hash."""

import ast
import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel, JsonValue, field_validator

from frozen.contracts import SIGNATURES
from frozen.errors import AssayError
from frozen.files import sha256_json, write_atomic, write_json

PACKAGE = "blocks"


class Candidate(BaseModel):
    blocks: dict[str, str]
    """Each module's text by name: the six, and any other that they import, which comes before them."""
    params: dict[str, JsonValue]

    @field_validator("blocks")
    @classmethod
    def _only_what_is_imported(cls, blocks: dict[str, str]) -> dict[str, str]:
        return _with_imports([name for name in SIGNATURES if name in blocks], blocks.get)

    @property
    def hash(self) -> str:
        # The letter keeps YAML from reading a hash as a number.
        return "c" + sha256_json([self.blocks, self.params])[:11]

    @property
    def essence(self) -> str:
        """Equal for candidates that differ only in comments, docstrings and layout."""
        bare_blocks = {name: _bare(text) for name, text in self.blocks.items()}
        return sha256_json([bare_blocks, self.params])

    def listed(self, param: str) -> list[str]:
        """Return the texts in a param that holds a list, or none if it holds anything else."""
        found = self.params.get(param)
        return list(map(str, found)) if isinstance(found, list) else []

    @classmethod
    def from_blocks(cls, folder: Path, params: dict[str, JsonValue]) -> Self:
        """Return the candidate made of the blocks in `folder` and these params."""

        def text_of(name: str) -> str | None:
            file = folder / f"{name}.py"
            return file.read_text("utf-8-sig") if name in SIGNATURES or file.is_file() else None

        try:
            return cls.from_texts(text_of, params)
        except (OSError, UnicodeError) as error:
            raise AssayError(f"cannot read the six blocks in {folder}: {error}") from None

    @classmethod
    def from_texts(cls, text_of: Callable[[str], str | None], params: dict[str, JsonValue]) -> Self:
        """Return the candidate whose modules `text_of` gives by name, with None for one that is missing."""
        return cls(blocks=_with_imports(list(SIGNATURES), text_of), params=params)

    def write_blocks(self, folder: Path) -> None:
        for name, text in self.blocks.items():
            write_atomic(folder / f"{name}.py", text.encode())

    def save(self, shelf: Path) -> None:
        self.write_blocks(shelf / self.hash)
        write_json(shelf / self.hash / "params.json", self.params)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Return the saved candidate, provided that it still has the hash that names its folder."""
        try:
            params = json.loads((folder / "params.json").read_bytes())
        except (OSError, ValueError) as error:
            raise AssayError(f"cannot read the stored candidate {folder.name}: {error}") from None

        candidate = cls.from_blocks(folder, params)
        if candidate.hash != folder.name:
            raise AssayError(f"{folder} was edited: its blocks and params no longer have that hash")
        return candidate


def imported_names(node: ast.Import | ast.ImportFrom) -> list[str]:
    """Return the full name of each thing that a statement in blocks/ imports."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    start = PACKAGE if node.level == 1 else "." * node.level
    return [".".join(filter(None, (start, node.module, alias.name))) for alias in node.names]


def _with_imports(names: list[str], text_of: Callable[[str], str | None]) -> dict[str, str]:
    found: dict[str, str] = {}
    seen = set()

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            text = text_of(name)
            if text is not None:
                for imported in _own_imports(text):
                    visit(imported)
                found[name] = text

    for name in names:
        visit(name)
    return found


@lru_cache(maxsize=256)
def _own_imports(source: str) -> tuple[str, ...]:
    """Return the modules of blocks/ that the source imports."""
    try:
        nodes = [
            node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)
        ]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
    paths = [name.split(".") for node in nodes for name in imported_names(node)]
    return tuple(path[1] for path in paths if path[0] == PACKAGE and len(path) > 1 and path[1].isidentifier())


@lru_cache(maxsize=256)
def _bare(source: str) -> str:
    """Return the source without comments, docstrings or layout. Unchanged if it does not parse."""
    try:
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
                del node.body[0]
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source
