"""What a freeze records about its data. It holds no value of the log, and nothing from test outcomes."""

import re
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

from frozen.contracts import Column, FeedbackRules, Kind, Schema, Together
from frozen.records.moment import Moment
from frozen.records.ranking import Ranking


class Window(BaseModel):
    """Its bounds are all dates, or all moments."""

    start: Moment
    end: Moment
    """The first day or moment after the window."""
    history_end: Moment
    """The first after its history."""
    rows: int
    users: int
    """Not counting anonymous ones."""
    lists: int = 0
    mixed_lists: int | None
    """Lists with both labels. None for the test window, whose labels are sealed."""
    history_rows: int
    overlap: int
    """Rows stamped before the last row of the history."""

    @property
    def days(self) -> float:
        return (self.end - self.start) / timedelta(days=1)


class ColumnProfile(BaseModel):
    distinct: int
    missing: float


class Profile(BaseModel):
    """Validation's history in figures, with no raw value."""

    positive_rate: float
    columns: dict[str, ColumnProfile]
    cold: dict[str, float] = {}
    """The shares of validation's rows whose `user`, and whose `item`, history lacks."""


class Late(BaseModel):
    """A frozen column that holds something which arrives at a stamp."""

    column: str
    part: str
    """The column itself, or one that has the late share of it."""
    stamp: str


class Lateness(BaseModel):
    """The hours from a row to its outcome with `at`, in the older half of the development rows."""

    median: float
    most: float
    """Nine in ten had arrived by then."""
    nearly_all: float


class Manifest(BaseModel):
    """A default is what a manifest of Assay 0.1.0, which lacked the key, meant."""

    name: str
    simulated: bool
    note: str | None
    caveat: str = ""
    """What must be said beside every figure from this data."""
    description: str | None = None
    time_is: Literal["shown", "acted"] = "shown"
    time_zone: str = "UTC"
    together: Together = "timestamp"
    resampled: Literal["user", "list"] = "user"
    """The unit that intervals take to be independent."""
    relative_split: bool = False
    k: int
    ties: Literal["average", "row_order"]
    refit: bool
    published_valid: float | None
    user_column: str
    item_column: str
    time_column: str = ""
    label_column: str = ""
    label_is: str = ""
    """What that column holds in a positive row, such as "8 or more", unless it is a flag."""
    baseline_fields: list[str]
    has_incumbent: bool
    ranking: Ranking | None = None
    """None unless the spec names a position, a propensity, a value or a guardrail."""
    withheld: str = ""
    """Why the development rows allow no comparison with production's order, if they do not."""
    feedback: FeedbackRules = {}
    late: list[Late] = []
    lateness: dict[str, Lateness] = {}
    """By header."""
    horizon_ms: int = 7 * 86_400_000
    log_end_ms: int = 0
    """The last row's time, as of which the judge counts late amounts."""
    columns: list[Column]
    outcomes: dict[str, Kind]
    headers: dict[str, str] = {}
    """What the files call each column."""
    vector_lengths: dict[str, int] = {}
    rows: int
    users: int = 0
    items: int = 0
    windows: dict[str, Window]
    """The folds, oldest first, then valid and test."""
    random_windows: dict[str, Window]
    """valid-random and test-random, where a random-exposure log has rows on those days."""
    notices: list[str]
    suspects: list[str] = []
    """Columns that may hold an outcome, by their names in the blocks. The clock is `time`."""
    trusted: list[str] = []
    """What is never a suspect: what the spec trusts, and side columns that are dated before their rows."""
    unverified: list[str]
    """Side tables that do not say when they were taken."""
    profile: Profile
    digest: str
    """Of the development data and the settings that affect scores."""
    test_key: str
    """Of the test rows' user, item and time, in whatever order the log lists them."""

    @property
    def folds(self) -> list[str]:
        return [name for name in self.windows if name not in ("valid", "test")]

    @property
    def block_schema(self) -> Schema:
        return Schema(
            tuple(self.columns), self.outcomes, self.time_zone, self.together, self.k, self.feedback
        )

    @property
    def positives(self) -> str:
        """What positive rows do, as in "are clicked", "get a long_view" or "get a rating of 8 or more"."""
        word = re.sub(r"^(is|was|has)_|_at$", "", self.label_column.lower())
        if self.label_is not in ("", "filled"):
            return f"get {_a(self.label_column)} of {self.label_is}"
        if word in ("", "label", "target", "y"):
            return "are chosen"
        is_a_verb = re.match(r"[a-z]+(ed|ght)(_|$)", word)
        return f"are {word.replace('_', ' ')}" if is_a_verb else f"get {_a(word)}"

    def header(self, name: str) -> str:
        """Return what the spec calls a declared column, or the clock."""
        return self.time_column if name == "time" else self.headers.get(name, name)


def _a(noun: str) -> str:
    return f"{'an' if noun[:1] in 'aeiou' else 'a'} {noun}"
