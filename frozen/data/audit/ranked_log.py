"""Measuring the columns that say where a row was shown, and what it earned."""

import numpy as np
import pyarrow as pa

from frozen.contracts import STAMP, Columns
from frozen.data.audit import lift_checks
from frozen.data.dataset.weights import LARGEST_WEIGHT, cap, slots
from frozen.data.read import arrivals, ranked_columns
from frozen.data.read.sql import Database, one_value
from frozen.data.spec.columns import POSITION, PROPENSITY, SHUFFLED, VALUE, guardrail_column
from frozen.data.spec.cuts import between, epoch_ms
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError
from frozen.records.manifest import Window
from frozen.records.ranking import FittedCurve, Guardrail, Method, Ranking
from frozen.scoring import curve_fit
from frozen.scoring.checks.faults import Fault
from frozen.scoring.periods import is_reversed

ASSUMES: dict[Method, str] = {
    "same items, given the incumbent's score": (
        "that nothing but that score and the item ties a row's position to its appeal"
    ),
    "same items": (
        "that an item's position does not depend on the user, which a personal ranker breaks. Name the "
        "`incumbent` or the `shuffled` lists"
    ),
}


def orient_incumbent(db: Database, spec: Spec, windows: dict[str, Window]) -> list[str]:
    """Negate the incumbent in the table `log` wherever its lowest score was on top. Returns a notice."""
    if not (spec.incumbent and spec.position):
        return []
    flags = f", {SHUFFLED}" if spec.shuffled else ""
    columns = f'rowid, hash("group") AS "group", incumbent, {POSITION}{flags}'

    # One at a time, so that the test window has no say in the development rows.
    test, negated = windows["test"], 0
    for span in (between(None, test.start), between(test.start, test.end)):
        found = _arrays(db, f"SELECT {columns} FROM log WHERE {span} ORDER BY _clock, rowid")
        reversed_rows = pa.table({"id": found["rowid"][is_reversed(lift_checks.shown_lists(found))]})
        db.register("reversed_rows", reversed_rows)
        db.execute("UPDATE log SET incumbent = -incumbent WHERE rowid IN (FROM reversed_rows)")
        negated += len(reversed_rows)
    if not negated:
        return []
    return [f"On {negated:,} rows, the lowest {spec.incumbent!r} was shown on top, so it is read as a rank."]


def measure(db: Database, spec: Spec, windows: dict[str, Window]) -> tuple[Ranking | None, Fault | None]:
    """Return the ranking of the view `development`, if it has such columns, and why it gives no lift."""
    if not (ranked_columns.names(spec) or spec.incumbent):
        return None, None
    rows = _read(db, spec, "true")
    fault = lift_checks.in_score(rows) if spec.incumbent and not spec.position else None
    if not ranked_columns.names(spec):
        return None, fault

    ranking = Ranking(
        earns=_earns(spec),
        has_position=bool(spec.position),
        logged=ranked_columns.names(spec),
        effective_rows=0,
    )
    if spec.value:
        values = rows[VALUE][rows["label"] == 1]
        if not values.any():
            raise AssayError(f"value: {ranking.earns!r} is 0 on every positive development row.")
        ranking.value_cap = cap(values)
    for number, each in enumerate(spec.guardrails):
        ranking.guardrails[each.column] = Guardrail(direction=each.direction, column=guardrail_column(number))

    if spec.position:
        shown = lift_checks.shown_lists(rows)
        lift_checks.settle_exposure(ranking, shown)
        ranking.training_curves = _training_curves(db, spec, windows)
        if spec.incumbent or spec.guardrails:
            fault = lift_checks.in_development(ranking, shown)
    elif spec.propensity:
        ranking.least_propensity = float(rows[PROPENSITY].max() / LARGEST_WEIGHT)

    weights = 1 / slots(ranking, rows).seen
    ranking.effective_rows = round(weights.sum() ** 2 / (weights**2).sum())
    ranking.effective_share = round(ranking.effective_rows / len(weights), 4)
    return ranking, fault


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
            f"The effect of {spec.position!r} could not be measured, so no figure is corrected for it, and "
            "no lift is claimed."
        )
    if spec.propensity and not ranking.least_propensity:
        found.append(
            f"{spec.propensity!r} is not used, since the log shows that it is not the chance of being seen. "
            "It may be a policy's chance of putting the item in that slot."
        )
    if not ranking.has_empty_lists:
        found.append("Every list has a positive, as if the others were left out, so no A/B test is sized.")
    if ranking.curve and ranking.curve.method != "shuffled lists":
        why = "too few lists that are shuffled from top to bottom" if spec.shuffled else "no shuffled lists"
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


def _earns(spec: Spec) -> str:
    if isinstance(spec.value, dict):
        return " + ".join(f"{weight:g} {header}".removeprefix("1 ") for header, weight in spec.value.items())
    return spec.value or spec.label.column


def _training_curves(db: Database, spec: Spec, windows: dict[str, Window]) -> dict[str, FittedCurve | None]:
    """Return each window's curve, unless its history bears out the logged propensity."""
    curves = {}
    for name, window in windows.items():
        rows = _read(db, spec, between(None, window.history_end))
        if STAMP + "label" in rows:
            rows["label"] = rows["label"] * (
                rows[STAMP + "label"] < epoch_ms(window.history_end, spec.time_zone)
            )
        history = lift_checks.shown_lists(rows)
        if not (
            spec.propensity and lift_checks.is_chance_of_being_seen(history, curve_fit.estimate(history))
        ):
            curves[name] = curve_fit.estimate(history, for_training=True)
    return curves


def _read(db: Database, spec: Spec, where: str) -> Columns:
    columns = ['"user"', '"group"', "item", "label", *ranked_columns.names(spec)]
    if spec.incumbent:
        columns.append("incumbent")
    columns += [STAMP + name for name in arrivals.stamped(spec, {})]
    return _arrays(db, f"SELECT {', '.join(columns)} FROM development WHERE {where}")


def _arrays(db: Database, query: str) -> Columns:
    return {name: np.asarray(values) for name, values in db.execute(query).fetchnumpy().items()}
