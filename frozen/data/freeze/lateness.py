"""How late the outcomes with `at` arrive, and what follows from that for a freeze."""

import math
from datetime import date, timedelta

from frozen.contracts import STAMP
from frozen.data.read import arrivals, ranked_columns
from frozen.data.read.arrivals import MILLISECOND, Outcomes
from frozen.data.read.sql import Database, one_value, quoted
from frozen.data.spec.columns import LAST_STAMP, VALUE, guardrail_column, value_part
from frozen.data.spec.cuts import DAY_MS, HOUR_MS, between
from frozen.data.spec.spec import Spec, squash
from frozen.records.manifest import Late, Lateness

LONGEST_USUAL_HORIZON_DAYS = 7


def measure(db: Database, spec: Spec, outcomes: Outcomes, test_start: date) -> dict[str, Lateness]:
    """Return the lateness by header. Only older rows count, as the newer lack their latest outcomes."""
    headers = {"label": spec.label.column} | {column.name: header for column, header in outcomes.items()}
    development, found = f"log WHERE {between(None, test_start)}", {}
    for name in arrivals.stamped(spec, outcomes):
        is_older = f"_clock <= (SELECT min(_clock) / 2 + max(_clock) / 2 FROM {development})"
        hours = f"({quoted(STAMP + name)} - _clock) / {HOUR_MS}"
        query = f"SELECT quantile_disc({hours}, [0.5, 0.9, 0.99]) FROM {development} AND {is_older}"
        median, most, nearly_all = one_value(db, f"{query} AND isfinite({hours})") or (0, 0, 0)
        found[headers[name]] = Lateness(median=median, most=most, nearly_all=nearly_all)
    return found


def ripe_until(db: Database, spec: Spec, test_start: date) -> int | None:
    """Return the time up to which most of a late label has arrived, or None if the label is not late."""
    lateness = measure(db, spec, {}, test_start).get(spec.label.column)
    if lateness is None:
        return None
    stamp = f"{STAMP}label"
    exported = one_value(
        db, f"SELECT greatest(max(_clock), max({stamp}) FILTER (isfinite({stamp}))) FROM log"
    )
    return int(exported - lateness.most * HOUR_MS)


def late_columns(spec: Spec, outcomes: Outcomes) -> list[Late]:
    """Return what history must not hold before its stamp: outcomes, the value's parts and guardrails."""
    stamped = arrivals.stamped(spec, outcomes)
    found = [Late(column=name, part=name, stamp=STAMP + name) for name in stamped]
    names = {squash(header): column.name for column, header in outcomes.items()}
    names[squash(spec.label.column)] = "label"

    has_parts = value_part(0) in ranked_columns.names(spec)
    amounts = [
        (VALUE, value_part(at) if has_parts else VALUE, each) for at, each in enumerate(spec.value_weights())
    ]
    amounts += [(guardrail_column(at),) * 2 + (each.column,) for at, each in enumerate(spec.guardrails)]
    for column, part, header in amounts if stamped else ():
        name = names.get(squash(header), "")
        if name in stamped:
            found.append(Late(column=column, part=part, stamp=STAMP + name))
        elif name != "label" and spec.arrival(header) is None and header not in spec.shown():
            found.append(Late(column=column, part=part, stamp=LAST_STAMP))
    return found


def horizon_ms(db: Database, spec: Spec, lateness: dict[str, Lateness], test_start: date) -> int:
    """Return the spec's horizon, or whole days: a quarter of the log up to a week, or the longest wait."""
    if spec.horizon:
        return spec.horizon // MILLISECOND
    span = one_value(db, f"SELECT max(_clock) - min(_clock) FROM log WHERE {between(None, test_start)}")
    named = spec.feedback.values() if isinstance(spec.feedback, dict) else [spec.feedback]
    waits = [2 * each // MILLISECOND for each in named if isinstance(each, timedelta)]
    waits += [2 * DAY_MS] * ("daily" in named) + [
        int(each.nearly_all * HOUR_MS) for each in lateness.values()
    ]
    return math.ceil(max(min(span / 4, LONGEST_USUAL_HORIZON_DAYS * DAY_MS), 1, *waits) / DAY_MS) * DAY_MS
