"""What a spec says of where rows were shown and what they are worth, as measured on the log."""

from typing import Literal

from pydantic import BaseModel

Method = Literal["shuffled lists", "same items, given the incumbent's score", "same items"]


class CurveStep(BaseModel):
    """A run of positions that are seen equally often."""

    first: int
    last: int
    seen: float
    """Relative to the first step, with its 95% interval."""
    low: float
    high: float


class Curve(BaseModel):
    """Position bias: how likely each position is to be seen."""

    method: Method
    steps: list[CurveStep]


class FittedCurve(Curve):
    covariance: list[list[float]] = []
    """Of the steps' logs. Ledgers from before Assay 0.3.0 lack it."""


class Guardrail(BaseModel):
    direction: Literal["up", "down"]
    column: str = ""


class Ranking(BaseModel):
    earns: str
    """The header of the value, or else of the label."""
    has_position: bool
    logged: list[str] = []
    """The columns of position, propensity, value and guardrails that the frozen rows have."""
    curve: FittedCurve | None = None
    """From all development rows, for the judge."""
    training_curves: dict[str, FittedCurve | None] = {}
    """By window, each from its own history, for the blocks. A window that is absent uses the propensity."""
    least_propensity: float | None = None
    """Set only if the logged propensity is the chance of being seen."""
    has_empty_lists: bool = True
    """False if the lists with no positive were left out, so that the rate of positives is unknown."""
    effective_share: float = 1
    """The effective sample size of the development rows under their weights, as a share of their number."""
    effective_rows: int
    value_cap: float | None = None
    guardrails: dict[str, Guardrail] = {}

    @property
    def knows_slots(self) -> bool:
        """Whether the log says what another order would have earned."""
        return self.has_position and (self.curve is not None or self.least_propensity is not None)

    @property
    def is_weighted(self) -> bool:
        return any(each is not None for each in (self.curve, self.least_propensity, self.value_cap))
