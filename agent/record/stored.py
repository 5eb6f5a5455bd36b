"""The pipeline's results as a run folder stores them.

These schemas stand apart from the classes that compute the results, so that those can change while
every stored run still opens. A new field here needs a default, or a step in migrations.py.
"""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, JsonValue

from frozen.refusal import Verdict

Metrics = dict[str, float]


def judged(metrics: Metrics) -> float:
    """The one that gains and verdicts are in."""
    return metrics.get("corrected", metrics["primary"])


class Comparison(BaseModel):
    gain: float
    low: float
    high: float
    se: float
    p_gain: float
    gauc: float
    ndcg: float
    windows: dict[str, float]
    instability: float
    units: int = 0
    """Also 0 in a record of Assay 0.1.0, which did not count them."""


class Lift(BaseModel):
    estimate: float
    low: float
    high: float
    requests: int | None = None


class Step(BaseModel):
    first: int
    last: int
    seen: float
    low: float
    high: float


class Curve(BaseModel):
    method: str
    steps: list[Step]


class Guardrail(BaseModel):
    direction: str


class Ranking(BaseModel):
    earns: str
    has_position: bool
    curve: Curve | None = None
    least_propensity: float | None = None
    effective_share: float = 1
    effective_rows: int
    value_cap: float | None = None
    guardrails: dict[str, Guardrail] = {}


class Slice(BaseModel):
    share: float
    primary: float
    se: float
    oracle: float
    gain: float
    gain_se: float
    gauc: float
    ndcg: float


class Judgement(BaseModel):
    candidate: str
    sandbox: str
    verdict: Verdict
    reason: str = ""
    retry: bool = False
    quarantined: bool = False
    warnings: list[str] = []
    notices: list[str] = []
    curve: list[float] = []
    findings: int = 0
    valid: Metrics = {}
    against: dict[str, Comparison] = {}
    random_exposure: Comparison | None = None
    guardrails: dict[str, Lift] = {}
    transfer: float | None = None
    came_true: bool | None = None
    slices: dict[str, Slice] = {}
    predictions: dict[str, str] = {}

    @property
    def unconfined(self) -> bool:
        return self.sandbox == "none"


class Member(BaseModel):
    weight: float
    scale: float
    alone: float | None = None
    contribution: float | None = None


class Portfolio(BaseModel):
    fusion: Literal["score", "rank"]
    members: dict[str, Member]
    cross_validated: Metrics
    in_sample: Metrics
    correlations: dict[str, dict[str, float]]
    harms: list[str] = []
    spares: list[str] = []
    forgoes: float = 0


class Row(BaseModel):
    valid: Metrics
    test: Metrics | None = None
    shift: float | None = None
    valid_random: Metrics | None = None
    test_random: Metrics | None = None


class Finding(BaseModel):
    text: str
    columns: list[str]
    gain: float
    expression: list[JsonValue]


class Decision(BaseModel):
    advice: Literal["test", "hold", "check", "unknown"]
    reasons: list[str]


class Figures(BaseModel):
    baseline: Row
    final: Row
    others: dict[str, Row]
    gains: dict[str, Comparison] = {}
    random_gains: dict[str, Comparison] = {}
    lift: dict[str, Lift] = {}
    guardrails: dict[str, Lift] = {}


class Final(Figures):
    """final.json. Programs read it, so it only ever gains keys, and its own format stays 1."""

    format: int = 1
    dataset: str
    simulated: bool
    look: int | None
    submission: str
    portfolio: Portfolio
    dropped: dict[str, str] = {}
    split: dict[str, str] = {}
    notices: list[str] = []
    findings: list[Finding] = []
    without: dict[str, dict[str, Comparison]] = {}
    without_suspects: Figures | None = None
    withheld: str = ""
    position: Curve | None = None
    seen_before: float = 0
    previous: str | None = None
    suspects: list[str] = []
    decision: Decision | None = None
    """None before Assay 0.3.0, so read it through `decision_of`."""

    @property
    def leading(self) -> "Final":
        """The result that a reader sees first. No gain or lift in it rests on any of its `suspects`."""
        if self.without_suspects:
            return self.model_copy(update=dict(self.without_suspects))
        if not (self.suspects or self.without):
            return self

        left = self.model_copy(update={"gains": {}, "random_gains": {}, "lift": {}, "guardrails": {}})
        if self.without:  # Assay 0.2.0 took the suspects away one at a time, and kept only the gains
            strongest = min(self.without, key=lambda name: self.without[name]["fm_mean"].gain)
            left.suspects, left.gains = [strongest], self.without[strongest]
        return left


class Yardsticks(BaseModel):
    valid: dict[str, Metrics]
    fm_seeds: list[float]
    seed_sd: float
    paired_se: float
    detectable_gain: float
    matches_published: bool | None


class Search(BaseModel):
    rules: str
    max_experiments: int
    min_experiments: int
    epsilon: float
    patience: int
    max_tokens: int
    max_hours: float
    parallel: int = 1
    share: str = "aggregates"


class Column(BaseModel):
    name: str
    kind: str
    source: str


class Window(BaseModel):
    start: str
    end: str
    history_end: str
    """Dates, or moments with their zone."""
    rows: int
    users: int
    lists: int | None = None
    mixed_lists: int | None
    history_rows: int
    overlap: int

    @property
    def days(self) -> float:
        return (datetime.fromisoformat(self.end) - datetime.fromisoformat(self.start)) / timedelta(days=1)


class ColumnProfile(BaseModel):
    distinct: int
    missing: float


class Profile(BaseModel):
    positive_rate: float
    columns: dict[str, ColumnProfile]
    cold: dict[str, float] = {}


class Manifest(BaseModel):
    """Without the files' hashes, one of which derives from the test labels."""

    name: str
    simulated: bool
    note: str | None
    caveat: str = ""
    description: str | None = None
    time_is: str = "shown"
    time_zone: str = "UTC"
    together: str = "timestamp"
    resampled: str = "user"
    relative_split: bool = False
    k: int
    ties: str
    refit: bool
    published_valid: float | None
    user_column: str
    item_column: str
    time_column: str = ""
    baseline_fields: list[str]
    has_incumbent: bool
    ranking: Ranking | None = None
    withheld: str = ""
    columns: list[Column]
    outcomes: dict[str, str]
    headers: dict[str, str] = {}
    vector_lengths: dict[str, int] = {}
    rows: int
    users: int | None = None
    items: int | None = None
    windows: dict[str, Window]
    random_windows: dict[str, Window]
    notices: list[str]
    suspects: list[str] = []
    trusted: list[str] = []
    unverified: list[str]
    profile: Profile
    digest: str
    test_key: str
