"""Three-way merges between what a workspace was given, what it has now, and what is installed."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from agent.workspace.release import FIRST_VERSION, LIBRARY, ReleaseManifest, entries, hash_entries
from frozen.errors import AssayError
from frozen.files import dump_yaml


@dataclass(frozen=True)
class Merge:
    taken: list[str]
    """Names that Assay has added, changed or removed, and the user has left alone."""
    conflicts: list[str]
    """Names that both have changed, in different ways."""


def merge(given: Mapping[str, str], present: Mapping[str, str], new: Mapping[str, str]) -> Merge:
    """Return the names to take from the new version, and those in conflict.

    Each mapping has a hash for each name. A name that an interrupted upgrade has done is taken again.
    """
    changed = [name for name in {**new, **given} if given.get(name) != new.get(name)]
    taken = [name for name in changed if present.get(name) in (given.get(name), new.get(name))]
    return Merge(taken, [name for name in changed if name not in taken])


def merge_library(home: Path, installed: Path, given: ReleaseManifest, new: ReleaseManifest) -> bytes:
    """Return the user's models.yaml, with Assay's changes made entry by entry."""
    try:
        library = _load(home / LIBRARY, given.version)
        present = hash_entries(library)
    except (OSError, YAMLError, LookupError, TypeError, AttributeError) as error:
        raise AssayError(f"{LIBRARY} cannot be read, so nothing was changed: {error}") from None

    found = merge(given.library, present, new.library)
    if found.conflicts:
        raise AssayError(
            f"you edited {', '.join(found.conflicts)} in {LIBRARY}, and so has this version of Assay. "
            "Nothing was changed. Give your version another name, and upgrade again"
        )

    new_entries = entries(_load(installed / LIBRARY, new.version))
    for name in found.taken:
        _replace(library, name, new_entries.get(name))
    return dump_yaml(library).encode()


def _load(file: Path, version: str) -> Any:
    """Return the YAML with its comments. Assay 0.1.0 read YAML 1.1, in which `yes` and `no` are booleans."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.version = (1, 1) if version == FIRST_VERSION else (1, 2)
    return yaml.load(io.BytesIO(file.read_bytes()))


def _replace(library: Any, name: str, entry: Any) -> None:
    """Put the entry in its place, or with None remove it."""
    kind, _, key = name.partition(" ")
    if kind == "reference":
        library["reference"] = entry
    elif kind == "model" and entry is None:
        library["models"].pop(key, None)
    elif kind == "model":
        library["models"][key] = entry
    else:
        names = [move["name"] for move in library["moves"]]
        at = names.index(key) if key in names else len(names)
        library["moves"][at : at + 1] = [] if entry is None else [entry]
