"""final.json: the portfolio beside every rival, on validation and, once, on test."""

from typing import Literal

from pydantic import BaseModel

from frozen.contracts import Finding
from frozen.paths import SEALED
from frozen.records.comparison import Comparison, Lift, Metrics, judged
from frozen.records.portfolio import Member, Portfolio
from frozen.records.ranking import Curve


class Decision(BaseModel):
    advice: Literal["test", "hold", "check", "unknown"]
    """Worth an online test; no clear gain, or a harmed guardrail; a doubt could void the gain; not scored."""
    reasons: list[str]
    """Whole sentences."""


class Resources(BaseModel):
    tokens: int
    wall_seconds: float
    cpu_seconds: float
    """Of every process on the run's own machine."""
    gpu_hours: float
    interventions: int
    """How often a person changed the blocks or the params while it ran."""


class Row(BaseModel):
    valid: Metrics
    test: Metrics | None = None
    shift: float | None = None
    """Test primary less validation primary."""
    valid_random: Metrics | None = None
    test_random: Metrics | None = None
    at_the_top: Metrics | None = None
    """MRR and recall at k, on test."""
    seed_sd: float | None = None
    """The standard deviation between seeds of the judge's metric on test. None if nothing is random."""
    over_baseline: Comparison | None = None
    """On test, over `fm_mean`."""


class Declared(Row):
    """An experiment that was scored on its own, in the portfolio's look."""

    candidate: str
    gains: dict[str, Comparison] = {}
    """Over each rival, as the portfolio has them."""
    over_portfolio: Comparison | None = None
    over_candidates: dict[str, Comparison] = {}
    lift: dict[str, Lift] = {}
    guardrails: dict[str, Lift] = {}


class Figures(BaseModel):
    """The portfolio beside its rivals."""

    baseline: Row
    """The official FM with seed 0."""
    final: Row
    """Its validation figures are cross-validated."""
    others: dict[str, Row]
    candidates: dict[str, Declared] = {}
    gains: dict[str, Comparison] = {}
    """On test, over each of `others`. The headline is the one over `fm_mean`."""
    random_gains: dict[str, Comparison] = {}
    lift: dict[str, Lift] = {}
    """On test, over the `incumbent`, where the log can say what another order would have earned."""
    guardrails: dict[str, Lift] = {}


class Final(Figures):
    """Programs read this file, so it only ever gains keys, and its own format stays 1."""

    format: int = 1
    dataset: str
    simulated: bool
    look: int | None
    """Which look at the test window this is. Above 1 it is a further look; None while sealed."""
    submission: str
    portfolio: Portfolio
    dropped: dict[str, str] = {}
    """Candidates that failed on the test rows or are quarantined, and why."""
    split: dict[str, str] = {}
    """Where validation and the test window begin, and where that ends."""
    notices: list[str] = []
    findings: list[Finding] = []
    """What the portfolio's members found in the history that they were fitted on."""
    without: dict[str, dict[str, Comparison]] = {}
    """The `gains` of `without_suspects`, under the header of each suspect."""
    without_suspects: Figures | None = None
    """The figures that lead if there are suspects. No model in them reads one."""
    without_feedback: dict[str, Comparison] = {}
    """With `feedback`, the leading `gains` again, for the same members and trees fitted without it."""
    feedback_gain: Comparison | None = None
    """On test, the portfolio's gain over that fit."""
    withheld: str = ""
    """Why there is no `lift`, no `guardrails` and no gain over the incumbent, if the log contradicts them."""
    position: Curve | None = None
    seen_before: float = 0
    """The share of the test rows that earlier looks had scored."""
    previous: str | None = None
    """Under `--from`, the run whose fitted model is in `gains` as `previous`."""
    suspects: list[str] = []
    """The headers of the columns, and of the clock, that may hold an outcome."""
    oracle: Metrics | None = None
    """What a perfect ranking scores on test. A list with no positive keeps it below 1."""
    resources: Resources | None = None
    """The agent adds them to a run's copy of this file."""
    decision: Decision | None = None
    """Made last, from all of the above. None before Assay 0.3.0, so read it through `decision_of`."""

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

    def of_candidate(self, name: str) -> "Final":
        """Return the result as it would be if that declared experiment were the whole portfolio."""

        def figures(of: Figures) -> dict[str, object]:
            own = of.candidates[name]
            row = Row.model_validate(own.model_dump())
            return {
                "final": row,
                "gains": own.gains,
                "lift": own.lift,
                "guardrails": own.guardrails,
                "random_gains": {},
            }

        own = self.candidates[name]
        alone = {own.candidate: Member(weight=1, scale=1, alone=judged(own.valid))}
        portfolio = Portfolio(
            fusion="score", members=alone, cross_validated=own.valid, in_sample=own.valid, correlations={}
        )
        result = self.model_copy(
            update=figures(self)
            | {
                "portfolio": portfolio,
                "findings": [],
                "previous": None,
                "without_feedback": {},
                "feedback_gain": None,
            }
        )
        if self.without_suspects:
            result.without_suspects = self.without_suspects.model_copy(update=figures(self.without_suspects))
        return result

    def shown(self) -> str | float:
        """Return the `test` metric in `dvc exp show`."""
        if self.final.test is None:
            return SEALED
        primary = round(self.final.test["primary"], 6)
        return primary if self.look == 1 else f"{primary} (further look, number {self.look})"
