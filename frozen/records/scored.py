"""The results of `assay compare` and `assay retest`: scores that no experiment made."""

from pydantic import BaseModel

from frozen.records.comparison import Comparison, Lift, Metrics
from frozen.refusal import Verdict


class Scored(BaseModel):
    """One model's scores on one window, against rivals that were fitted on that window's history."""

    metrics: Metrics
    gains: dict[str, Comparison]
    lift: dict[str, Lift]
    guardrails: dict[str, Lift]
    withheld: str
    notices: list[str]


class Compared(Scored):
    split: str
    look: int | None
    """None on validation, which needs none."""
    verdicts: dict[str, Verdict]


class Period(BaseModel):
    first: str
    last: str
    rows: int
    gains: dict[str, Comparison]


class Retest(Scored):
    run: str
    start: str
    end: str
    rows: int
    caveat: str
    gains_on_test: dict[str, Comparison]
    periods: list[Period]
    drifted: list[str]
    suspects: list[str]
    """What the model reads that may hold an outcome, and is not trusted."""
