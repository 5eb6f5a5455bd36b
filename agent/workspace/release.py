"""What a workspace was given by Assay, so that an upgrade can tell Assay's changes from the user's."""

import runpy
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from frozen.files import read_yaml, sha256_file, sha256_json

FILE = "agent/release.json"
LIBRARY = "agent/library/models.yaml"
FOLDERS = ("agent", "frozen", "stages")
FIRST_VERSION = "0.1.0"
"""The one release that had no version file."""


class ReleaseManifest(BaseModel):
    """The version of Assay that a workspace was given, and the hashes of its files."""

    version: str
    files: dict[str, str]
    """The SHA-256 of each file."""
    library: dict[str, str]
    """The SHA-256 of each entry in models.yaml."""


def describe(tree: Path) -> ReleaseManifest:
    """Return the release whose files lie, unedited, in `tree`."""
    found = [tree / "dvc.yaml", *(path for folder in FOLDERS for path in (tree / folder).rglob("*"))]
    names = sorted(path.relative_to(tree).as_posix() for path in found if path.is_file())
    shipped = [name for name in names if name != FILE and "__pycache__" not in name and "/." not in name]
    return ReleaseManifest(
        version=version_of(tree),
        files={name: sha256_file(tree / name) for name in shipped},
        library=hash_entries(read_yaml(tree / LIBRARY)),
    )


def version_of(tree: Path) -> str:
    file = tree / "frozen/version.py"
    return str(runpy.run_path(str(file))["VERSION"]) if file.exists() else FIRST_VERSION


def entries(library: Any) -> dict[str, Any]:
    """Return the parts of a loaded models.yaml, under names such as `model fm` and `move stack`."""
    models = {f"model {name}": model for name, model in library["models"].items()}
    moves = {f"move {move['name']}": move for move in library["moves"]}
    return models | moves | {"reference": library["reference"]}


def hash_entries(library: Any) -> dict[str, str]:
    return {name: sha256_json(entry) for name, entry in entries(library).items()}
