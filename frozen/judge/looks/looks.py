"""The workspace's log of looks at test rows. A look is written before anything is scored.

A look is remembered by its rows, so that a changed file, spec or window does not reset it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from frozen import journal
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.judge.looks import retests, seen_rows

LOOKS = Path("runs/looks.jsonl")
SEEN_FILE = "seen_rows.npy"
"""In the run folder, the test rows that its figures leave out."""
MOSTLY = 0.9


class Look(seen_rows.Scoring):
    submission: str
    beside: list[str]
    """The members of the reference that was scored with it."""
    previous: str | None = None
    """The hash of the earlier model's scores that were scored with it."""
    candidates: tuple[str, ...] = ()
    """The models that were scored on their own in this look. Any other needs a further one."""
    number: int


@dataclass(frozen=True)
class Overlap:
    """What earlier looks had to do with this test window's rows."""

    looks: int
    seen: dict[str, Array]
    """By eval set, which rows they scored."""
    learnt_from: float
    """The share of the rows that their runs trained or validated on."""
    retested: list[str]
    """The notice on retests of these rows, if there were any."""

    @property
    def share(self) -> float:
        return float(self.seen["test"].mean())

    @property
    def left_out(self) -> dict[str, Array]:
        """The rows that do not count. A further look scores them all, and is labelled for it."""
        partly_seen = {eval_set: rows for eval_set, rows in self.seen.items() if not rows.all()}
        return partly_seen if 0 < self.share < MOSTLY else {}

    @property
    def counted(self) -> dict[str, Array]:
        """By eval set, the rows that count, where not all do."""
        return {eval_set: ~rows for eval_set, rows in self.left_out.items()}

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
        return notices + self.retested


def register(
    home: Path,
    data: Dataset,
    submission: str,
    further_look: bool,
    beside: Sequence[str] = (),
    previous: str | None = None,
    candidates: Collection[str] = (),
) -> tuple[Look | None, Overlap]:
    """Return this submission's look, old or new, or None if it may not be scored; and the earlier looks."""
    key = data.manifest.test_key
    with journal.locked(home, LOOKS):
        looks = seen_rows.read_log(home, LOOKS, Look)
        for at, look in enumerate(looks):
            if (look.test, look.submission) == (key, submission) and {*candidates} <= {*look.candidates}:
                seen_rows.remember_rows(home, data)
                return look, _overlap(home, data, looks[:at], look.when)

        overlap = _overlap(home, data, looks, datetime.now(UTC))
        is_further = overlap.share >= MOSTLY
        if is_further and not further_look:
            return None, overlap

        seen_rows.remember_rows(home, data)
        number = overlap.looks + 1 if is_further else 1
        return note(
            home,
            key,
            submission,
            number,
            beside,
            seen_rows.ScoredWindow.of(data.manifest),
            previous,
            candidates,
        ), overlap


def note(
    home: Path,
    test: str,
    submission: str,
    number: int = 1,
    beside: Sequence[str] = (),
    period: seen_rows.ScoredWindow | None = None,
    previous: str | None = None,
    candidates: Collection[str] = (),
) -> Look:
    look = Look(
        test=test,
        submission=submission,
        beside=[*beside],
        previous=previous,
        candidates=tuple(sorted(candidates)),
        number=number,
        when=datetime.now(UTC),
        period=period,
    )
    journal.append(home, LOOKS, look.model_dump_json())
    return look


def _overlap(home: Path, data: Dataset, earlier: list[Look], when: datetime) -> Overlap:
    windows = data.manifest.windows | data.manifest.random_windows
    ever = {eval_set: np.zeros(windows[eval_set].rows, bool) for eval_set in data.eval_sets("test")}
    count, learnt_from = 0, 0.0

    for test, (scored, learnt) in seen_rows.compare(home, data, earlier).items():
        ever = {eval_set: ever[eval_set] | scored[eval_set] for eval_set in ever}
        count += sum(look.test == test for look in earlier) if scored["test"].any() else 0
        learnt_from = max(learnt_from, learnt)
    return Overlap(count, ever, learnt_from, retests.notices(home, data, when))
