"""What a freeze records about its data. Only the sealed files' hashes depend on test outcomes."""

from typing import Literal

from pydantic import BaseModel, computed_field

from frozen.contracts import Column, Kind, Together
from frozen.data.cuts import Moment
from frozen.data.ranking import Ranking

COMMON_FILE = "common.json"
LEAST_USERS = 20
"""A figure or a value is shown only if it rests on this many users, however many rows or lists it has."""


class Common(BaseModel):
    """By column, the commonest first. It has its own file, since a manifest holds no value of the log."""

    values: dict[str, list[str]] = {}
    texts: dict[str, list[str]] = {}
    """Whole cells of text columns, as their words."""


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
    lists: int
    mixed_lists: int | None
    """Lists with both labels. None for the test window, whose labels are sealed."""
    history_rows: int
    overlap: int
    """Rows stamped before the last row of the history."""


class ColumnProfile(BaseModel):
    distinct: int
    missing: float


class Profile(BaseModel):
    """Validation's history in figures, with no raw value."""

    positive_rate: float
    columns: dict[str, ColumnProfile]
    cold: dict[str, float]
    """The shares of validation's rows whose `user`, and whose `item`, history lacks."""


class Manifest(BaseModel):
    name: str
    simulated: bool
    note: str | None
    description: str | None
    time_is: Literal["shown", "acted"]
    time_zone: str
    together: Together
    resampled: Literal["user", "list"]
    """The unit that intervals take to be independent."""
    relative_split: bool
    k: int
    ties: Literal["average", "row_order"]
    refit: bool
    published_valid: float | None
    user_column: str
    item_column: str
    time_column: str
    baseline_fields: list[str]
    has_incumbent: bool
    ranking: Ranking | None
    """None unless the spec names a position, a propensity, a value or a guardrail."""
    withheld: str = ""
    """Why the development rows allow no comparison with production's order, if they do not."""
    columns: list[Column]
    outcomes: dict[str, Kind]
    headers: dict[str, str]
    """What the files call each column."""
    vector_lengths: dict[str, int]
    rows: int
    users: int
    items: int
    windows: dict[str, Window]
    """The folds, oldest first, then valid and test."""
    random_windows: dict[str, Window]
    """valid-random and test-random, where a random-exposure log has rows on those days."""
    notices: list[str]
    suspects: list[str]
    """Columns that may hold an outcome, by their names in the blocks. The clock is `time`."""
    trusted: list[str]
    """What is never a suspect: what the spec trusts, and side columns that are dated before their rows."""
    unverified: list[str]
    """Side tables that do not say when they were taken."""
    profile: Profile
    digest: str
    """Of the development data and the settings that affect scores."""
    test_key: str
    """Of the test rows' user, item and time, in whatever order the log lists them."""
    files: dict[str, str]

    def header(self, name: str) -> str:
        """What the spec calls a declared column, or the clock."""
        return self.time_column if name == "time" else self.headers[name]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def caveat(self) -> str:
        """What must be said beside every figure from this data."""
        if self.simulated:
            return "simulated data"
        official = self.published_valid is not None or self.name == "kuairand-27k"
        unofficial = self.name.startswith("kuairand") and not official
        return self.note or ("not the official KuaiRand split" if unofficial else "")
