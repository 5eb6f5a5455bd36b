"""final.json: the portfolio beside every rival, on validation and, once, on test."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.judge import business
from frozen.judge.contenders import Contenders
from frozen.judge.decision import Decision
from frozen.judge.portfolio import Portfolio
from frozen.params import BASELINE, INCUMBENT, POPULARITY
from frozen.paths import SEALED
from frozen.runner.untrusted import Finding
from frozen.scoring.bootstrap import Comparison, Measurements, compare
from frozen.scoring.lift import Lift
from frozen.scoring.measure import Measured, measure
from frozen.scoring.prediction import Prediction, Predictions

FORMAT = 1
Metrics = dict[str, float]


class Row(BaseModel):
    valid: Metrics
    test: Metrics | None = None
    shift: float | None = None
    """Test primary less validation primary."""
    valid_random: Metrics | None = None
    test_random: Metrics | None = None


class Figures(BaseModel):
    """The portfolio beside its rivals."""

    baseline: Row
    """The official FM with seed 0."""
    final: Row
    """Its validation figures are cross-validated."""
    others: dict[str, Row]
    gains: dict[str, Comparison] = {}
    """On test, over each of `others`. The headline is the one over `fm_mean`."""
    random_gains: dict[str, Comparison] = {}
    lift: dict[str, Lift] = {}
    """On test, over the `incumbent`, where the log can say what another order would have earned."""
    guardrails: dict[str, Lift] = {}


class Final(Figures):
    format: int = FORMAT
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
    withheld: str = ""
    """Why there is no `lift`, no `guardrails` and no gain over the incumbent, if the log contradicts them."""
    position: dict[str, Any] | None = None
    """The `method` and the `steps` of an estimated position curve."""
    seen_before: float = 0
    """The share of the test rows that earlier looks had scored."""
    previous: str | None = None
    """Under `--from`, the run whose fitted model is in `gains` as `previous`. The agent adds both."""
    suspects: list[str] = []
    """The headers of the columns, and of the clock, that may hold an outcome."""
    decision: Decision | None = None
    """Made last, from all of the above."""

    def shown(self) -> str | float:
        """The `test` metric in `dvc exp show`."""
        if self.final.test is None:
            return SEALED
        primary = round(self.final.test["primary"], 6)
        return primary if self.look == 1 else f"{primary} (further look, number {self.look})"


def rivals(contenders: Contenders, surfaces: list[str]) -> dict[str, Predictions]:
    """The predictions of each model that needs no training here, by its name in final.json."""
    fm = contenders.predict(BASELINE, surfaces)
    found = {
        BASELINE: {surface: Prediction(each.seeds[:1]) for surface, each in fm.items()},
        "fm_mean": fm,
        "fm_averaged": {surface: Prediction(each.seeds, each.scores) for surface, each in fm.items()},
        POPULARITY: contenders.predict(POPULARITY, surfaces),
    }
    if business.has_incumbent(contenders.data, surfaces):
        found[INCUMBENT] = contenders.predict(INCUMBENT, surfaces)
    return found


def visible_surfaces(data: Dataset, look: int | None) -> list[str]:
    """The surfaces whose labels may be read: the test window's only if there is a look."""
    return data.surfaces("valid") + (data.surfaces("test") if look else [])


def tabulate(
    data: Dataset,
    models: dict[str, Predictions],
    portfolio: Portfolio,
    look: int | None,
    submission: str,
    kept: dict[str, Array],
    is_chosen: bool = True,
) -> Final:
    """The figures of `models`, among which the portfolio is named "final". `kept` masks rows.

    `is_chosen` says that these are the fits that the portfolio was chosen and cross-validated on.
    """
    by_surface = {surface: _measure(data, surface, models, kept) for surface in visible_surfaces(data, look)}
    measured = {name: {surface: found[name] for surface, found in by_surface.items()} for name in models}

    rows = {name: _row(found, data.manifest.k) for name, found in measured.items()}
    if is_chosen:
        rows["final"].valid = portfolio.cross_validated
    for row in rows.values():
        row.shift = row.test["primary"] - row.valid["primary"] if row.test else None

    valid, test = data.manifest.windows["valid"], data.manifest.windows["test"]
    curve = data.manifest.ranking.curve if data.manifest.ranking else None
    return Final(
        dataset=data.manifest.name,
        simulated=data.manifest.simulated,
        look=look,
        submission=submission,
        baseline=rows[BASELINE],
        final=rows["final"],
        others={name: rows[name] for name in _others(models)},
        gains=_gains("test", by_surface.get("test")),
        random_gains=_gains("test-random", by_surface.get("test-random")),
        portfolio=portfolio,
        split={"valid": str(valid.start), "test": str(test.start), "end": str(test.end)},
        notices=business.notices(data, by_surface),
        withheld=business.withheld(data, by_surface),
        position=curve.model_dump(exclude={"covariance"}) if curve else None,
    )


def gains(
    data: Dataset, surface: str, models: dict[str, Predictions], kept: dict[str, Array]
) -> dict[str, Comparison]:
    """The gain of "final" over each other model."""
    return _gains(surface, _measure(data, surface, models, kept))


def _measure(
    data: Dataset, surface: str, models: dict[str, Predictions], kept: dict[str, Array]
) -> dict[str, Measured]:
    keep = kept.get(surface, slice(None))
    lists = data.lists(surface, keep)
    return {name: measure(lists, predictions[surface].take(keep)) for name, predictions in models.items()}


def _gains(surface: str, measured: dict[str, Measured] | None) -> dict[str, Comparison]:
    if measured is None:
        return {}
    return compare(
        {surface: measured["final"]}, {name: {surface: measured[name]} for name in _others(measured)}
    )


def _others(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in (BASELINE, "final")]


def _row(measured: Measurements, k: int) -> Row:
    summaries = {surface.replace("-", "_"): found.summary(k) for surface, found in measured.items()}
    return Row.model_validate(summaries)
