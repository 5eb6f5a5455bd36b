"""insights.json: what the portfolio learnt, and for whom it is better.

It spells common values as the log does, so no prompt or decision has it.
"""

from pathlib import Path

from pydantic import BaseModel, ValidationError

FILE = "insights.json"


class Effect(BaseModel):
    cell: str
    share: float
    rate: float
    """The positive rate against that of an average row, with the list and the position held equal."""
    low: float
    high: float


class Segment(BaseModel):
    name: str
    share: float
    gain: float
    low: float
    high: float


class Segments(BaseModel):
    window: str
    rival: str
    """Its name in final.json."""
    parts: list[Segment]
    of_items: list[Segment] = []
    """Each is of the lists in which such an item was a positive."""


class Insights(BaseModel):
    effects: dict[str, list[Effect]]
    """By the text of each finding, and of each of `formulas`."""
    formulas: list[str] = []
    """In a run of Assay 0.2.0, the formulas that members were given. They are findings now."""
    importance: dict[str, float] = {}
    """By each column's header, the share of a list's pairs of rows that swap when it is shuffled."""
    segments: Segments | None = None


def read_insights(folder: Path) -> Insights | None:
    """Return a run folder's insights, or None if it has no readable file of them."""
    try:
        return Insights.model_validate_json((folder / FILE).read_bytes())
    except (OSError, ValidationError):
        return None
