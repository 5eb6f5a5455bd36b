"""final.json: the portfolio beside every rival, on validation and, once, on test."""

from pydantic import BaseModel

from frozen.data.dataset import Dataset
from frozen.judge.contenders import Contenders
from frozen.judge.portfolio import Portfolio
from frozen.params import BASELINE, INCUMBENT, POPULARITY
from frozen.paths import SEALED
from frozen.runner.untrusted import Finding
from frozen.scoring.bootstrap import Comparison, Measurements, compare
from frozen.scoring.measure import measure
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


class Final(BaseModel):
    format: int = FORMAT
    dataset: str
    simulated: bool
    look: int | None
    """Which look at the test window this is. Above 1 it is a further look; None while sealed."""
    submission: str
    baseline: Row
    """The official FM with seed 0."""
    final: Row
    """Its validation figures are cross-validated."""
    others: dict[str, Row]
    gains: dict[str, Comparison] = {}
    """On test, over each of `others`. The headline is the one over `fm_mean`."""
    random_gains: dict[str, Comparison] = {}
    portfolio: Portfolio
    dropped: dict[str, str] = {}
    """Candidates that failed on the test rows, and why."""
    split: dict[str, str] = {}
    """Where validation and the test window begin, and where that ends."""
    notices: list[str] = []
    findings: list[Finding] = []
    """What the portfolio's members found in the history that they were fitted on."""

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
    if contenders.data.manifest.has_incumbent:
        found[INCUMBENT] = contenders.predict(INCUMBENT, surfaces)
    return found


def visible_surfaces(data: Dataset, look: int | None) -> list[str]:
    """The surfaces whose labels may be read: the test window's only if there is a look."""
    return data.surfaces("valid") + (data.surfaces("test") if look else [])


def tabulate(
    data: Dataset, models: dict[str, Predictions], portfolio: Portfolio, look: int | None, submission: str
) -> Final:
    """The figures of `models`, among which the portfolio is named "final"."""
    lists = {surface: data.lists(surface) for surface in visible_surfaces(data, look)}
    measured: dict[str, Measurements] = {}
    for name, predictions in models.items():
        measured[name] = {surface: measure(lists[surface], predictions[surface]) for surface in lists}

    rows = {name: _row(found, data.manifest.k) for name, found in measured.items()}
    rows["final"].valid = portfolio.cross_validated
    for row in rows.values():
        row.shift = row.test["primary"] - row.valid["primary"] if row.test else None

    others = [name for name in models if name not in (BASELINE, "final")]

    def gains(surface: str) -> dict[str, Comparison]:
        if surface not in lists:
            return {}
        ours = {surface: measured["final"][surface]}
        return compare(ours, {name: measured[name] for name in others})

    valid, test = data.manifest.windows["valid"], data.manifest.windows["test"]
    return Final(
        dataset=data.manifest.name,
        simulated=data.manifest.simulated,
        look=look,
        submission=submission,
        baseline=rows[BASELINE],
        final=rows["final"],
        others={name: rows[name] for name in others},
        gains=gains("test"),
        random_gains=gains("test-random"),
        portfolio=portfolio,
        split={"valid": str(valid.start), "test": str(test.start), "end": str(test.end)},
        notices=data.manifest.notices,
    )


def _row(measured: Measurements, k: int) -> Row:
    summaries = {surface.replace("-", "_"): found.summary(k) for surface, found in measured.items()}
    return Row.model_validate(summaries)
