"""insights.json, as a run folder stores it. It spells values as the log does, so it is not in the ledger."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

FILE = "insights.json"


class Effect(BaseModel):
    cell: str
    share: float
    rate: float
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
    parts: list[Segment]


class Insights(BaseModel):
    effects: dict[str, list[Effect]]
    formulas: list[str]
    importance: dict[str, float]
    segments: Segments | None


def read_insights(folder: Path) -> Insights | None:
    """None before the submission, for a run of Assay 0.1.0, and if the file is lost or damaged."""
    try:
        return Insights.model_validate_json((folder / FILE).read_bytes())
    except (OSError, ValidationError):
        return None
