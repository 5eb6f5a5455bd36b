"""Reading and measuring the columns that say where a row was shown, and what it earned."""

import numpy as np

from frozen.contracts import Columns
from frozen.data.cuts import between
from frozen.data.database import Database, one_value
from frozen.data.manifest import Window
from frozen.data.ranking import (
    LARGEST_WEIGHT,
    POSITION,
    PROPENSITY,
    SHUFFLED,
    VALUE,
    Guardrail,
    Ranking,
    cap,
    guardrail_column,
)
from frozen.data.reader import RawFile
from frozen.data.spec import Spec
from frozen.data.values import Cell
from frozen.errors import AssayError
from frozen.scoring import curve, curve_fit

ASSUMES: dict[curve.Method, str] = {
    "same items, given the incumbent's score": (
        "that nothing but that score and the item ties a row's position to its appeal"
    ),
    "same items": (
        "that an item's position does not depend on the user, which a personal ranker breaks. Name the "
        "`incumbent` or the `shuffled` lists"
    ),
}


def names(spec: Spec) -> list[str]:
    """The frozen columns that the spec asks for."""
    headers = {
        POSITION: spec.position,
        SHUFFLED: spec.shuffled,
        PROPENSITY: spec.propensity,
        VALUE: spec.value,
    }
    return [name for name in headers if headers[name]] + list(
        map(guardrail_column, range(len(spec.guardrails)))
    )


def fields(spec: Spec, file: RawFile) -> dict[str, str]:
    """SQL for each of them, which refuses a cell that makes no sense."""
    found = {}
    if spec.position:
        is_whole = "{0} BETWEEN 0 AND 1e6 AND {0} = floor({0})"
        position = Cell(file, spec.position).number_where(is_whole, "a position: a whole number, from 0 or 1")
        found[POSITION] = f"{position}::BIGINT"
    if spec.shuffled:
        found[SHUFFLED] = f"({Cell(file, spec.shuffled).yes_or_no()})::TINYINT"
    if spec.propensity:
        expected = "a propensity: above 0 and at most 1"
        found[PROPENSITY] = Cell(file, spec.propensity).number_where("{0} > 0 AND {0} <= 1", expected)
    if spec.value:
        # Only a positive needs a value, and other rows often have none.
        cell, label = Cell(file, spec.value), Cell(file, spec.label.column).label(spec.label)
        value = cell.number_where("isfinite({0}) AND {0} >= 0", "a value: a number that is not negative")
        found[VALUE] = f"CASE WHEN {label} = 1 OR {cell.amount()} <> 0 THEN {value} ELSE 0 END"
    for number, guardrail in enumerate(spec.guardrails):
        found[guardrail_column(number)] = Cell(file, guardrail.column).amount()
    return found


def measure(db: Database, spec: Spec, windows: dict[str, Window]) -> Ranking | None:
    """From the view `development`. None for a log that has none of these columns."""
    if not names(spec):
        return None
    rows = _read(db, spec, "true")
    ranking = Ranking(
        earns=spec.value or spec.label.column, has_position=bool(spec.position), effective_rows=0
    )

    if spec.propensity:
        ranking.least_propensity = float(rows[PROPENSITY].max() / LARGEST_WEIGHT)
    elif spec.position:
        ranking.curve = _curve(rows, for_training=False)
        for name, window in windows.items():
            history = _read(db, spec, between(None, window.history_end))
            ranking.training_curves[name] = _curve(history, for_training=True)

    if spec.value:
        values = rows[VALUE][rows["label"] == 1]
        if not values.any():
            raise AssayError(f"value: {spec.value!r} is 0 on every positive development row.")
        ranking.value_cap = cap(values)
    for number, each in enumerate(spec.guardrails):
        column = guardrail_column(number)
        ranking.guardrails[each.column] = Guardrail(
            direction=each.direction, column=column, cap=cap(rows[column])
        )

    weights = 1 / ranking.slots(rows).seen
    ranking.effective_rows = round(weights.sum() ** 2 / (weights**2).sum())
    ranking.effective_share = round(ranking.effective_rows / len(weights), 4)
    return ranking


def notices(db: Database, spec: Spec, ranking: Ranking | None) -> list[str]:
    if ranking is None:
        return []
    found = []
    if spec.position:
        repeats = one_value(db, f'SELECT count(*) - count(DISTINCT ("group", {POSITION})) FROM log')
        if repeats:
            found.append(
                f"{repeats:,} rows share their position in {spec.position!r} with another row of their list. "
                "Check that `group` names one request, and that a second page does not count from 1 again."
            )

    if spec.position and not ranking.knows_slots:
        found.append(
            f"This log cannot tell position in {spec.position!r} from relevance: too few items were shown "
            "and chosen at different positions. So no figure is corrected for position, and no lift is "
            "claimed. Shuffle a small share of lists and flag them as `shuffled`, or log a `propensity`."
        )
    if ranking.curve and ranking.curve.method != "shuffled lists":
        why = "too few shuffled lists" if spec.shuffled else "no shuffled lists"
        found.append(
            f"With {why}, the effect of {spec.position!r} comes from the {ranking.curve.method}. That "
            f"assumes {ASSUMES[ranking.curve.method]}."
        )

    if ranking.least_propensity:
        clipped = one_value(db, f"SELECT count_if({PROPENSITY} < {ranking.least_propensity!r}) FROM log")
        if clipped:
            found.append(
                f"{clipped:,} rows have a propensity in {spec.propensity!r} under "
                f"{ranking.least_propensity:.3g}, and count as if they had that. It steadies the figures, "
                "and understates a gain on those rows."
            )
        if not spec.position:
            found.append(
                f"With no `position`, {spec.propensity!r} only weights rows, and no lift is claimed."
            )
    return found


def _read(db: Database, spec: Spec, where: str) -> Columns:
    columns = ['"group"', "item", "label", *names(spec), *["incumbent"] * bool(spec.incumbent)]
    found = db.execute(f"SELECT {', '.join(columns)} FROM development WHERE {where}").fetchnumpy()
    return {name: np.asarray(values) for name, values in found.items()}


def _curve(rows: Columns, for_training: bool) -> curve.Curve | None:
    return curve_fit.estimate(
        {name.lstrip("_"): values for name, values in rows.items()}, for_training=for_training
    )
