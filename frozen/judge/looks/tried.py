"""The log of every candidate that has been judged on some validation rows, by a run or by hand.

The more that were tried, the likelier it is that one wins by luck, so later ones must show more.
"""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from frozen import journal
from frozen.errors import AssayError
from frozen.files import sha256_json
from frozen.records.manifest import Manifest

TRIED = Path("runs/tried.jsonl")


class Try(BaseModel):
    rows: str
    """A hash of validation's bounds and size, which stays the same when the spec declares other columns."""
    data: str
    candidate: str


def on_these_rows(home: Path, manifest: Manifest) -> list[str]:
    """Return the candidates in the order in which they came. One that had other columns is marked so."""
    try:
        tries = [Try.model_validate_json(line) for line in journal.read(home, TRIED)]
    except ValidationError:
        raise AssayError(f"{TRIED} or {journal.SHARED} is damaged: restore it from git") from None
    rows = _rows(manifest)
    return [
        each.candidate if each.data == manifest.digest else f"{each.candidate} on {each.data}"
        for each in tries
        if each.rows == rows
    ]


def place_of(candidate: str, earlier: list[str]) -> int:
    """Return its place from 1. A candidate that is judged again keeps the place that it had."""
    return list(dict.fromkeys([*earlier, candidate])).index(candidate) + 1


def register(home: Path, manifest: Manifest, candidate: str) -> int:
    """Record the candidate unless it is known, and return its place."""
    with journal.locked(home, TRIED):
        earlier = on_these_rows(home, manifest)
        if candidate not in earlier:
            entry = Try(rows=_rows(manifest), data=manifest.digest, candidate=candidate)
            journal.append(home, TRIED, entry.model_dump_json())
    return place_of(candidate, earlier)


def _rows(manifest: Manifest) -> str:
    valid = manifest.windows["valid"]
    return sha256_json([str(valid.start), str(valid.end), valid.rows, valid.users])[:16]
