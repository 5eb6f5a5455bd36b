"""final.json: the portfolio beside every reference, on validation and, once, on test."""

from pydantic import BaseModel

from frozen.data.frozen import Frozen
from frozen.outcome import Prediction
from frozen.params import BASELINE, INCUMBENT, POPULARITY
from frozen.paths import SEALED
from frozen.scoring.bootstrap import Comparison, compare
from frozen.scoring.ensemble import Surfaces
from frozen.scoring.measure import lists_of, measure
from frozen.scoring.portfolio import Portfolio
from frozen.store import Store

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

    def shown(self) -> str | float:
        """The `test` metric in `dvc exp show`."""
        if self.final.test is None:
            return SEALED
        primary = round(self.final.test["primary"], 6)
        return primary if self.look == 1 else f"{primary} (further look, number {self.look})"


def references(store: Store, surfaces: list[str]) -> dict[str, Surfaces]:
    fm = store.get(BASELINE, surfaces)
    return {
        BASELINE: {surface: Prediction(p.seeds[:1]) for surface, p in fm.items()},
        "fm_mean": fm,
        "fm_averaged": {surface: Prediction(p.seeds, p.scores) for surface, p in fm.items()},
        POPULARITY: store.get(POPULARITY, surfaces),
        INCUMBENT: store.get(INCUMBENT, surfaces),
    }


def tabulate(
    data: Frozen, models: dict[str, Surfaces], portfolio: Portfolio, look: int | None, submission: str
) -> Final:
    """Reads the test labels only if there is a `look`."""
    surfaces = data.surfaces("valid") + (data.surfaces("test") if look else [])
    lists = {surface: lists_of(data, surface) for surface in surfaces}
    measured = {
        name: {s: measure(lists[s], p[s]) for s in lists if s in p} for name, p in models.items() if p
    }
    rows = {
        name: Row.model_validate({s.replace("-", "_"): m.summary(data.manifest.k) for s, m in found.items()})
        for name, found in measured.items()
    }
    rows["final"].valid = portfolio.cross_validated
    for row in rows.values():
        row.shift = row.test["primary"] - row.valid["primary"] if row.test else None
    baseline, final = rows.pop(BASELINE), rows.pop("final")

    def gains(surface: str) -> dict[str, Comparison]:
        rivals = {name: measured[name] for name in rows if surface in measured[name]}
        return compare({surface: measured["final"][surface]}, rivals) if rivals else {}

    return Final(
        dataset=data.manifest.name,
        simulated=data.manifest.simulated,
        look=look,
        submission=submission,
        baseline=baseline,
        final=final,
        others=rows,
        gains=gains("test"),
        random_gains=gains("test-random"),
        portfolio=portfolio,
    )
