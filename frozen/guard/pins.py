"""A SHA-256 manifest of the code that scores, and of the blocks that ship with it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.files import sha256_file, sha256_json, sha256_text, write_json
from frozen.paths import CODE

MANIFEST = "frozen/pins.json"
RELEASED = "frozen/guard/released.sha256"
UNPINNED = ("frozen/data/presets/simulators/", "frozen/data/presets/download.py")
"""No score depends on these except through the log that they make, and that is hashed."""


class Pins(TypedDict):
    """Runs find their code by this file's digest, so its layout may never change."""

    files: dict[str, str]
    shipped: list[str]


def verify(root: Path = CODE) -> str:
    """Return the digest of the pinned files, provided that they are all as pinned."""
    found = _hash_files(root)
    pinned = {name: sha for name, sha in read(root)["files"].items() if not name.startswith(UNPINNED)}
    for name in sorted(pinned.keys() | found.keys()):
        if pinned.get(name) != found.get(name):
            state = "has changed" if name in pinned else "is new"
            state = state if name in found else "is missing"
            raise AssayError(f"{name} {state} since it was pinned. If you meant that, run `assay pin`")
    return digest(root)


def digest(root: Path = CODE) -> str:
    return digest_of(read(root))


def digest_of(pins: Pins) -> str:
    return sha256_json(pins)[:16]


def is_shipped(candidate: Candidate) -> bool:
    shipped = read(CODE)["shipped"]
    return all(sha256_text(text) in shipped for text in candidate.blocks.values())


def is_released(candidate: Candidate) -> bool:
    """Return whether all its blocks came with Assay. `assay pin` adds none to those."""
    released = (CODE / RELEASED).read_text().split()
    return all(sha256_text(text) in released for text in candidate.blocks.values())


def pin(root: Path, shipped_blocks: Iterable[Path]) -> None:
    shipped = sorted(map(sha256_file, shipped_blocks))
    write_json(root / MANIFEST, Pins(files=_hash_files(root), shipped=shipped))


def read(root: Path) -> Pins:
    try:
        pins: Pins = json.loads((root / MANIFEST).read_bytes())
    except (OSError, ValueError):
        raise AssayError(f"{MANIFEST} is missing or damaged: restore it from git, or `assay pin`") from None
    return pins


def _hash_files(root: Path) -> dict[str, str]:
    paths = [root / "dvc.yaml", *(root / "frozen").rglob("*"), *(root / "stages").rglob("*")]
    names = sorted(path.relative_to(root).as_posix() for path in paths if path.is_file())
    ignored = ("__pycache__", "/.", MANIFEST, *UNPINNED)  # hidden files are editors' and cannot be imported
    return {name: sha256_file(root / name) for name in names if not any(part in name for part in ignored)}
