"""The record of one experiment, and the files in which DVC finds it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from frozen import paths
from frozen.files import write_atomic, write_json
from frozen.records.comparison import Comparison, Lift, needed_to_confirm
from frozen.records.status import Series, Status
from frozen.refusal import Refusal, Verdict


class Slice(BaseModel):
    """Validation figures on one part of the rows."""

    share: float
    primary: float
    se: float
    oracle: float
    gain: float
    gain_se: float
    gauc: float
    ndcg: float
    """`gain`, `gauc` and `ndcg` are gains over the control."""


class Judgement(BaseModel):
    """All that the pipeline found out about one candidate. A refused one has no figures."""

    candidate: str
    sandbox: str
    verdict: Verdict
    reason: str = ""
    tries: int = 1
    """Its place among the candidates that have been judged on these rows, which the verdict allows for."""
    data: str = ""
    """The digest of the data that it was scored on."""
    retry: bool = False
    quarantined: bool = False
    warnings: list[str] = []
    notices: list[str] = []
    """Doubts about the data that this candidate's gain raised."""
    curve: list[float] = []
    findings: int = 0
    unexplained: float = 0
    valid: dict[str, float] = {}
    against: dict[str, Comparison] = {}
    """The gain over `control`, `baseline` and, where they are named, `champion` and `incumbent`."""
    random_exposure: Comparison | None = None
    """Only before Assay 0.3.0. Those rows are now scored once, for the submission."""
    guardrails: dict[str, Lift] = {}
    transfer: float | None = None
    """What champions are chosen on. None for a candidate that cannot be one."""
    came_true: bool | None = None
    slices: dict[str, Slice] = {}
    predictions: dict[str, str] = {}

    @property
    def unconfined(self) -> bool:
        return self.sandbox == "none"

    @property
    def was_scored(self) -> bool:
        """Whether it is evidence on an idea, as one that lost a race is too."""
        return bool(self.valid) or self.verdict is Verdict.DROPPED

    @classmethod
    def refused(cls, status: Status, refusal: Refusal) -> Self:
        return cls(**status.model_dump(exclude={"refusal"}), **refusal.model_dump())

    def metrics(self, submitted: dict[str, float] | None = None) -> dict[str, str | float]:
        """Return the few figures that `dvc exp show` displays. A refusal has none, rather than zeros.

        A submission's row has the portfolio's validation metrics, and none of the candidate's gains.
        """
        shown: dict[str, str | float] = {"verdict": self.verdict.value}
        valid = submitted or self.valid
        first = [name for name in ("primary", "corrected") if name in valid]
        shown |= {name: round(valid[name], 6) for name in (*first, *valid)}
        if self.against and not submitted:
            over, control = self.against["baseline"], self.against["control"]
            shown |= {"gain": over.gain, "low": over.low, "high": over.high}
            shown |= {"over_control": control.gain, "p_gain": control.p_gain}
            if "champion" in self.against:
                shown["over_champion"] = self.against["champion"].gain
        shown["candidate"] = self.candidate
        return shown

    def in_words(self) -> str:
        """Return the same figures as a sentence, for a candidate that has them."""
        over = self.against["control"]
        metric = "corrected" if "corrected" in self.valid else "primary"
        return (
            f"The {metric} metric is {self.valid[metric]:.4f} on validation. Over the control, "
            f"on validation and the folds, it gains {over.gain:+.4f} "
            f"(95% interval {over.low:+.4f} to {over.high:+.4f}). This candidate is {self.candidate}, "
            f"number {self.tries} on these rows, so `confirmed` takes a P(gain) of "
            f"{needed_to_confirm(self.tries):.6g}."
        )

    def publish(self, root: Path, series: Series | None = None) -> None:
        """Write the judge stage's outputs. Without `series`, the plot has validation's curve alone."""
        write_json(root / paths.JUDGEMENT, self)
        gains = self.against["control"].windows if self.against else {}
        _write_plot(root / paths.FOLDS, [("window", "gain"), *gains.items()])
        fits = series or {"valid": {"curve": list(enumerate(self.curve, 1))}}
        points = [(*point, name, fit) for fit in fits for name in fits[fit] for point in fits[fit][name]]
        _write_plot(root / paths.CURVE, [("step", "value", "series", "fit"), *points])


def _write_plot(path: Path, rows: Sequence[Sequence[object]]) -> None:
    write_atomic(path, "".join(f"{','.join(map(str, row))}\n" for row in rows).encode())
