"""The workspace's log of looks at test rows. A look is written before anything is scored.

A look is remembered by its rows, so that a changed file or window does not reset it.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from frozen.contracts import Array
from frozen.data.cuts import tick
from frozen.data.dataset import Dataset
from frozen.data.parquet import numpy
from frozen.errors import AssayError
from frozen.files import append_line, read_lines, write_atomic
from frozen.judge import ledgers

LOOKS = Path("runs/looks.jsonl")
ROWS = Path("runs/.looks")
SEEN_FILE = "seen_rows.npy"
"""In the run folder, the test rows that its figures leave out."""
MOSTLY = 0.9
DEVELOPMENT_SAMPLE = 100_000


class Look(BaseModel):
    test: str
    submission: str
    beside: list[str]
    """The members of the reference that was scored with it."""
    number: int
    when: datetime


@dataclass(frozen=True)
class Overlap:
    """What earlier looks had to do with this test window's rows."""

    looks: int
    seen: dict[str, Array]
    """By surface, which rows they scored."""
    learnt_from: float
    """The share of the rows that their runs trained or validated on."""

    @property
    def share(self) -> float:
        return float(self.seen["test"].mean())

    @property
    def left_out(self) -> dict[str, Array]:
        """The rows that do not count. A further look scores them all, and is labelled for it."""
        partly_seen = {surface: rows for surface, rows in self.seen.items() if not rows.all()}
        return partly_seen if 0 < self.share < MOSTLY else {}

    @property
    def kept(self) -> dict[str, Array]:
        return {surface: ~rows for surface, rows in self.left_out.items()}

    def notices(self) -> list[str]:
        notices = []
        if self.left_out:
            notices.append(
                f"Earlier looks scored {self.share:.1%} of this test window's rows, so every test figure "
                "here is for the other rows."
            )
        if self.learnt_from:
            notices.append(
                f"An earlier run here trained or validated on about {self.learnt_from:.0%} of these test "
                "rows. If its results shaped this run, the test gain is optimistic."
            )
        return notices


def register(
    home: Path, data: Dataset, submission: str, further_look: bool, beside: Sequence[str] = ()
) -> tuple[Look | None, Overlap]:
    """This submission's look, old or new, or None if it may not be scored; and what came before it."""
    key = data.manifest.test_key
    (home / LOOKS).parent.mkdir(exist_ok=True)
    with FileLock(home / LOOKS.with_suffix(".lock")):
        looks = _read(home)
        for at, look in enumerate(looks):
            if (look.test, look.submission) == (key, submission):
                _remember_rows(home, data)
                return look, _overlap(home, data, looks[:at])

        overlap = _overlap(home, data, looks)
        is_further = overlap.share >= MOSTLY
        if is_further and not further_look:
            return None, overlap

        _remember_rows(home, data)
        return note(home, key, submission, overlap.looks + 1 if is_further else 1, beside), overlap


def note(home: Path, test: str, submission: str, number: int = 1, beside: Sequence[str] = ()) -> Look:
    look = Look(test=test, submission=submission, beside=[*beside], number=number, when=datetime.now(UTC))
    append_line(home / LOOKS, look.model_dump_json())
    return look


def save_rows(home: Path, test: str, scored: Array, development: Array) -> None:
    """Rows are hashes, so the lowest of the development rows are a fair sample of them."""
    content = io.BytesIO()
    np.savez(content, scored=scored, development=np.sort(development)[:DEVELOPMENT_SAMPLE])
    write_atomic(home / ROWS / f"{test}.npz", content.getvalue())


def _remember_rows(home: Path, data: Dataset) -> None:
    if not (home / ROWS / f"{data.manifest.test_key}.npz").exists():
        scored = np.concatenate([data.identities(surface) for surface in data.surfaces("test")])
        save_rows(home, data.manifest.test_key, scored, data.development_identities())


def _overlap(home: Path, data: Dataset, earlier: list[Look]) -> Overlap:
    ours = {surface: data.identities(surface) for surface in data.surfaces("test")}
    seen = {surface: np.zeros(len(rows), bool) for surface, rows in ours.items()}
    count, learnt_from = 0, 0.0

    for test in dict.fromkeys(look.test for look in earlier):
        scored, learnt = _compare(home, data, test, ours)
        seen = {surface: seen[surface] | scored[surface] for surface in seen}
        count += sum(look.test == test for look in earlier) if scored["test"].any() else 0
        learnt_from = max(learnt_from, learnt)
    return Overlap(count, seen, learnt_from)


def _compare(home: Path, data: Dataset, test: str, ours: dict[str, Array]) -> tuple[dict[str, Array], float]:
    """Which of our rows were in that test window, and the share of them that came before it."""
    if test == data.manifest.test_key:
        return {surface: np.ones(len(rows), bool) for surface, rows in ours.items()}, 0

    file = home / ROWS / f"{test}.npz"
    if not file.exists():
        return _compare_dates(home, data, test)

    with np.load(file) as theirs:
        scored = {surface: np.isin(rows, theirs["scored"]) for surface, rows in ours.items()}
        development = theirs["development"]
    is_sample = len(development) == DEVELOPMENT_SAMPLE
    comparable = ours["test"][ours["test"] <= development[-1]] if is_sample else ours["test"]
    return scored, np.isin(comparable, development).sum() / max(len(comparable), 1)


def _compare_dates(home: Path, data: Dataset, test: str) -> tuple[dict[str, Array], float]:
    """Assay 0.1.0 kept no rows, so its looks count by the dates in their runs' ledgers."""
    span = ledgers.test_days(home, data.manifest.name, test)
    start, end = map(tick, span) if span else (0, 0)
    days = {surface: numpy(data.rows(surface, ["day"])["day"]) for surface in data.surfaces("test")}
    scored = {surface: (start <= day) & (day < end) for surface, day in days.items()}
    return scored, float((days["test"] < start).mean())


def _read(home: Path) -> list[Look]:
    try:
        return [Look.model_validate_json(line) for line in read_lines(home / LOOKS)]
    except ValidationError:
        raise AssayError(f"{LOOKS} is damaged, so the test window stays sealed") from None
