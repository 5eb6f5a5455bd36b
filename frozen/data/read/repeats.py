"""Whether rows that repeat a list's item give the label away, judged on development rows alone.

A real repeat has a label of its own. One that a join, a retry or a stream of events made does not: it is
there because of an outcome, or it can only have one label.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from frozen.data.read.order import list_key
from frozen.data.read.sql import Database, one_value, quoted
from frozen.data.spec.columns import POSITION
from frozen.data.spec.cuts import DAY_MS, MINUTE_MS
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec

SAMPLE_ROWS = 200_000
AT_ONCE_MS = 3000
GAPS_MS = (0, AT_ONCE_MS, MINUTE_MS, 30 * MINUTE_MS, DAY_MS, 30 * DAY_MS)
"""Repeats are judged in bands of the time since the row that they repeat. These are the bands' ends."""

ERRORS = 4
LEAST_ROWS = 10
LEAST_SHARE = 0.005
"""The least share of the positives or negatives that repeats must leak. Less moves an AUC by under 0.0025."""
HARDLY = 0.1
"""A label hardly occurs if it has under this share of its usual rate."""
MOSTLY, NEARLY_ALL = 0.8, 0.98
ROWS_A_STRATUM = 20
COARSE_ODDS = 3


@dataclass(frozen=True)
class Repeats:
    """How a log's repeated rows leak the label, if they do."""

    copies_leak: bool = False
    """Whether rows with one timestamp give the label away."""
    reach_ms: int = 0
    """How long after a row its repeats give the label away."""

    @property
    def later_repeats_leak(self) -> bool:
        return self.reach_ms > 0


def impression(spec: Spec) -> str:
    """Return SQL for the columns that a row shares with its repeats."""
    return ", ".join([list_key(spec), "raw_item", *([POSITION] if spec.position else [])])


def has_fine_clock(db: Database, table: str) -> bool:
    """Return whether rows with one timestamp can be taken to have come together."""
    on_minute, on_tick = (f"avg((_clock % {ms} = 0)::INT)" for ms in (MINUTE_MS, 5000))
    return bool(one_value(db, f"SELECT {on_minute} < 0.1 AND {on_tick} < 0.99 FROM {table}"))


def measure(db: Database, spec: Spec, development: str) -> Repeats:
    """Return how the repeats among the rows of the query `development` leak the label."""
    thinning = one_value(db, f"SELECT count(*) FROM ({development})") // SAMPLE_ROWS + 1
    is_drawn = f"md5_number_lower(raw_user || raw_item) % {thinning} = 0" if thinning > 1 else "true"
    categories = [quoted(column.name) for column in declared(spec, "context") if column.kind == "category"]

    in_order = f"OVER (PARTITION BY {impression(spec)} ORDER BY _clock, label)"
    repeat = f"_clock - lag(_clock) {in_order} AS _gap, lag(label) {in_order} AS _previous"
    columns = ", ".join([f"hash({impression(spec)}) AS _impression", "raw_item, _clock, label", *categories])
    db.execute(f"CREATE TABLE drawn AS SELECT {columns}, {repeat} FROM ({development}) WHERE {is_drawn}")

    rows = db.sql(
        "SELECT label::INT AS label, _gap::DOUBLE AS gap, _previous::DOUBLE AS previous FROM drawn"
    ).df()
    copies_leak = (rows["gap"] == 0).sum() >= LEAST_ROWS and _copies_leak(db, categories)
    db.execute("DROP TABLE drawn")
    return Repeats(bool(copies_leak), max(_stream_reach(rows), _one_label_reach(rows, spec)))


def _copies_leak(db: Database, categories: list[str]) -> bool:
    """Return whether the number of a row's copies goes with its label, and nothing known explains that.

    One screen of an app may log every row twice, and have a rate of its own. A model knows the screen anyway.
    """
    strata = ["raw_item", *categories]
    known = ", ".join(f"min({name}) AS {name}" for name in strata)
    counted = f"SELECT log2(count(*)) AS _copies, avg(label) AS label, {known} FROM drawn"
    moments = f"({counted} GROUP BY _impression, _clock)"

    # On a coarse clock real repeats have one timestamp too, and people come back to what they like.
    if not has_fine_clock(db, "drawn"):
        rates = f"SELECT avg(label) FILTER (_copies > 0), avg(label) FILTER (_copies = 0) FROM {moments}"
        [(copied, single)] = db.execute(rates).fetchall()
        odds = sorted([copied * (1 - (single or 0)), (single or 0) * (1 - copied)])
        if odds[1] <= COARSE_ODDS * odds[0]:
            return False
    return all(_goes_with_label(db, moments, stratum) for stratum in ["true", *strata])


def _goes_with_label(db: Database, moments: str, stratum: str) -> bool:
    """Return whether copies and labels go together within strata, by the Cochran-Mantel-Haenszel test."""
    each = f"""SELECT {stratum} AS _stratum, count(*) AS n, covar_pop(_copies, label) AS shared,
                      var_pop(_copies) AS of_copies, var_pop(label) AS of_label FROM {moments} GROUP BY 1"""
    totals = "avg(n), sum(n * shared), sum(n * of_label), sum(n * of_label * of_copies)"
    [(size, covariance, label_variance, noise)] = db.execute(f"SELECT {totals} FROM ({each})").fetchall()
    if stratum != "true" and (size < ROWS_A_STRATUM or not label_variance):
        return True  # such strata leave nothing to compare, so they explain nothing
    return bool(abs(covariance) > max(LEAST_SHARE * label_variance, ERRORS * noise**0.5, 1e-6))


def _stream_reach(rows: pd.DataFrame) -> int:
    """Return how long actions take to follow their views, if this is a stream of both, and else 0.

    In such a stream nearly every positive follows a row of its item, and few negatives do.
    """
    follows, is_positive = rows["gap"] <= DAY_MS, rows["label"] == 1
    if is_positive.sum() < LEAST_ROWS or is_positive.all():
        return 0
    if follows[is_positive].mean() < max(MOSTLY, 2 * follows[~is_positive].mean()):
        return 0
    delay = rows["gap"][follows & is_positive].quantile(NEARLY_ALL)
    return min(gap for gap in GAPS_MS if gap >= delay)


def _one_label_reach(rows: pd.DataFrame, spec: Spec) -> int:
    """Return the end of the last band in which repeats hardly ever have one of the labels, or else 0."""
    is_positive, band = rows["label"] == 1, np.searchsorted(GAPS_MS, rows["gap"])
    rate = is_positive[rows["gap"].isna()].mean()

    # Where rows are stamped at the action, a real repeat's gap goes with its label too. No block sees it.
    gaps = (AT_ONCE_MS,) if spec.time_is == "acted" else GAPS_MS[1:]
    has_slots = spec.position is not None

    reach = 0
    for number, gap in enumerate(gaps, 1):
        inside = band == number
        if not inside.any() or inside.sum() < LEAST_SHARE * min(is_positive.sum(), (~is_positive).sum()):
            continue
        label, previous = is_positive[inside], rows["previous"][inside] == 1

        is_action = _is_rare(~label, 1 - rate)
        # People do pass over what they saw a while ago, and a quick return follows a row that they left.
        # So these patterns mean a retry only if it came sooner than that, or in the very same slot.
        is_empty = (has_slots or gap <= MINUTE_MS) and _is_rare(label, rate)
        shares_one_click = _is_rare(previous, rate) or _is_rare(label & previous, rate**2)
        copies_label = _is_rare(label != previous, 2 * rate * (1 - rate))
        is_resent = (has_slots or gap <= AT_ONCE_MS) and (shares_one_click or copies_label)
        if is_action or (inside.mean() >= LEAST_SHARE and (is_empty or is_resent)):
            reach = gap
    return reach


def _is_rare(happened: pd.Series, usual_rate: float) -> bool:
    """Return whether something happened far less often than its usual rate predicts."""
    expected = usual_rate * len(happened)
    return bool(expected >= LEAST_ROWS and happened.sum() < HARDLY * expected)
