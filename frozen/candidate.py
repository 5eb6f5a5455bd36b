"""A candidate: six blocks and the `model` params, known by their hash."""

import ast
import json
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel, JsonValue

from frozen.contracts import SIGNATURES
from frozen.errors import AssayError
from frozen.files import sha256_json, write_atomic, write_json


class Candidate(BaseModel):
    blocks: dict[str, str]
    params: dict[str, JsonValue]

    @property
    def hash(self) -> str:
        # The letter keeps YAML from reading a hash as a number.
        return "c" + sha256_json([self.blocks, self.params])[:11]

    @property
    def essence(self) -> str:
        """Equal for candidates that differ only in comments, docstrings and layout."""
        bare_blocks = {name: _bare(text) for name, text in self.blocks.items()}
        return sha256_json([bare_blocks, self.params])

    @classmethod
    def from_blocks(cls, folder: Path, params: dict[str, JsonValue]) -> Self:
        """Return the candidate made of the six blocks in `folder` and these params."""
        try:
            blocks = {name: (folder / f"{name}.py").read_text("utf-8-sig") for name in SIGNATURES}
        except (OSError, UnicodeError) as error:
            raise AssayError(f"cannot read the six blocks in {folder}: {error}") from None
        return cls(blocks=blocks, params=params)

    def write_blocks(self, folder: Path) -> None:
        for name in SIGNATURES:
            write_atomic(folder / f"{name}.py", self.blocks[name].encode())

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
