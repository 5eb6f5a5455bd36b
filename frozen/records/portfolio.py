"""The ensemble that a run submits: its members and their weights."""

from typing import Literal

from pydantic import BaseModel

Fusion = Literal["score", "rank"]


class Member(BaseModel):
    weight: float
    scale: float
    """The spread of its validation scores within lists, by which score fusion divides."""
    alone: float | None = None
    contribution: float | None = None
    """The primary metric that the blend loses without it, in-sample."""


class Blend(BaseModel):
    fusion: Fusion
    members: dict[str, Member]


class Portfolio(Blend):
    cross_validated: dict[str, float]
    """Validation metrics with each user scored by a blend that was chosen without that user."""
    in_sample: dict[str, float]
    correlations: dict[str, dict[str, float]]
    """Within validation lists, between all the candidates on offer."""
    harms: list[str] = []
    """The guardrails that it clearly harms, if no blend spares them."""
    spares: list[str] = []
    forgoes: float = 0
    """The guardrails that the best blend would have harmed, and what it had more of the judge's metric."""
