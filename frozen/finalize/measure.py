"""final.json: the portfolio beside every rival, on validation and, once, on test."""

from collections.abc import Iterable

from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.judge.compare import lift
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, INCUMBENT, POPULARITY
from frozen.records.comparison import Comparison
from frozen.records.final import Final, Row
from frozen.records.portfolio import Portfolio
from frozen.records.ranking import Curve
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import Measured, measure
from frozen.scoring.prediction import Prediction, Predictions


def rivals(contenders: Contenders, surfaces: list[str]) -> dict[str, Predictions]:
    """The predictions of each model that needs no training here, by its name in final.json."""
    fm = contenders.predict(BASELINE, surfaces)
    found = {
        BASELINE: {surface: Prediction(each.seeds[:1]) for surface, each in fm.items()},
        "fm_mean": fm,
        "fm_averaged": {surface: Prediction(each.seeds, each.scores) for surface, each in fm.items()},
        POPULARITY: contenders.predict(POPULARITY, surfaces),
    }
    if lift.has_incumbent(contenders.data, surfaces):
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
        notices=lift.notices(data, by_surface),
        withheld=lift.withheld(data, by_surface),
        position=Curve(method=curve.method, steps=curve.steps) if curve else None,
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
