"""Reading what a worker left behind, on the assumption that it is hostile."""

import math
import os
import re
import shutil
import stat
from pathlib import Path
from typing import Annotated, BinaryIO, TypeVar

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError, field_validator

from frozen.candidate import Candidate
from frozen.contracts import Array, Finding
from frozen.files import open_atomic
from frozen.refusal import Refused, Verdict
from frozen.runner.plan import LARGEST_SCORE, MAX_POINTS, MAX_SERIES, SERIES_NAME

M = TypeVar("M", bound=BaseModel)
MAX_JSON_BYTES = 2 << 20
MAX_FINDING_LENGTH = 2000
Points = Annotated[list[tuple[int, FiniteFloat]], Field(max_length=MAX_POINTS)]
Series = Annotated[dict[Annotated[str, Field(pattern=SERIES_NAME)], Points], Field(max_length=MAX_SERIES)]


class Report(BaseModel):
    read: list[str]
    features: list[str] = []
    user_level: list[str] = []
    curve: list[FiniteFloat] = Field([], max_length=500)
    series: dict[int, Series] = {}
    findings: list[Finding] = Field([], max_length=100)
    unexplained: FiniteFloat = 0

    @field_validator("findings")
    @classmethod
    def _can_be_shown(cls, findings: list[Finding]) -> list[Finding]:
        if any(len(each.text) > MAX_FINDING_LENGTH or not math.isfinite(each.gain) for each in findings):
            raise ValueError("a finding is too long, or its gain is not finite")
        return findings


class Crash(BaseModel):
    kind: str
    message: str
    places: list[tuple[str, int]] = Field(max_length=4)
    whole: str = ""
    """Python's own traceback, which may hold data."""

    def describe(self, candidate: Candidate) -> str:
        """Return a trimmed traceback. The quoted lines come from our own copy of the blocks."""
        lines = [f"{scrub(self.kind, 40)}: {scrub(self.message)}"]
        for block, number in self.places:
            source = candidate.blocks.get(block, "").split("\n")
            if 0 < number <= len(source) and block in candidate.blocks:
                lines.append(f"  {block}.py line {number}: {source[number - 1].strip()[:160]}")
        return "\n".join(lines)


def scrub(text: str, length: int = 240) -> str:
    """Return the first line of a worker's text, less what could be data, because it may reach a prompt.

    A worker holds only hashed ids and numbers. Short integers stay, since shape errors need them,
    unless there are enough of them to be a row.
    """
    line = re.sub(r"[^ -~]", "?", text.strip().split("\n")[0])
    line = re.sub(r"0x[0-9a-f]+|\d+\.\d+(e[-+]?\d+)?|\d{5,}", "#", line)
    numbers = re.findall(r"\d+|#", line)
    if len(numbers) > 6:
        line = re.sub(r"\d+", "#", line)
    return line[:length]


def read_bytes(path: Path, limit: int) -> bytes:
    """Return the content of a plain file of at most `limit` bytes. Raises `Refused` for anything else."""
    with _open_plain(path, limit) as file:
        return file.read()


def copy(path: Path, target: Path, limit: int) -> None:
    """Copy such a file, a piece at a time. The copy appears whole or not at all."""
    with _open_plain(path, limit) as file, open_atomic(target) as copied:
        shutil.copyfileobj(file, copied)


def _open_plain(path: Path, limit: int) -> BinaryIO:
    try:
        handle = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        raise Refused(Verdict.INVALID, f"the worker ended without writing {path.name}") from None

    found = os.fstat(handle)
    if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1 or found.st_size > limit:
        os.close(handle)
        raise Refused(Verdict.INVALID, f"the worker's {path.name} is not a plain file of the expected size")
    return os.fdopen(handle, "rb")


def read_json(path: Path, shape: type[M]) -> M:
    """Return the file's content, validated as `shape`."""
    try:
        return shape.model_validate_json(read_bytes(path, MAX_JSON_BYTES))
    except ValidationError:
        raise Refused(Verdict.INVALID, f"the worker's {path.name} is malformed") from None


def read_matrix(path: Path, height: int, width: int) -> Array:
    """Return the file's float64 values, which must be finite and fill exactly this shape."""
    size = 8 * height * width
    content = read_bytes(path, size)
    if len(content) != size:
        raise Refused(Verdict.INVALID, f"the worker's {path.name} has the wrong shape")

    values = np.frombuffer(content, np.float64).reshape(height, width)
    if not (np.abs(values) < LARGEST_SCORE).all():
        raise Refused(Verdict.INVALID, f"some {path.stem} are NaN or infinite")
    return values
