"""Reading when outcomes arrived, and giving each row its list's cut-off."""

from datetime import timedelta

from frozen.contracts import CUTOFF, SHOWN, STAMP, Column, FeedbackRules
from frozen.data.read.raw_file import RawFile
from frozen.data.read.sql import Database, quoted
from frozen.data.read.values import NAN, Cell
from frozen.data.spec.columns import LAST_STAMP
from frozen.data.spec.cuts import DAY_MS, HOUR_MS, MINUTE_MS
from frozen.data.spec.feedback import Arrival, Stamped
from frozen.data.spec.spec import Spec, squash
from frozen.errors import AssayError

Outcomes = dict[Column, str]
"""Each outcome column, and its header."""
MILLISECOND = timedelta(milliseconds=1)
TICKS = {"days": DAY_MS, "hours": HOUR_MS, "minutes": MINUTE_MS}


def for_blocks(spec: Spec, outcomes: Outcomes) -> Outcomes:
    """Return the outcomes that history may hold. With any `at`, another column could tell what it hides."""
    headers = {squash(header) for header in (spec.label.column, *outcomes.values())}
    for name in spec.feedback if isinstance(spec.feedback, dict) else ():
        if squash(name) not in headers:
            raise AssayError(f"feedback: the log has no outcome named {name!r}.")
    if not spec.stamps():
        return outcomes
    readable = (each for each in outcomes if each.kind in ("number", "category"))
    return {each: outcomes[each] for each in readable if spec.arrival(outcomes[each]) is not None}


def by_name(spec: Spec, outcomes: Outcomes) -> dict[str, Arrival]:
    """Return when each outcome becomes known, by its name in the blocks."""
    headers = {"label": spec.label.column} | {column.name: header for column, header in outcomes.items()}
    arrivals = {name: spec.arrival(header) for name, header in headers.items()}
    return {name: arrival for name, arrival in arrivals.items() if arrival is not None}


def rules(spec: Spec, outcomes: Outcomes) -> FeedbackRules:
    """Return the rules of the outcomes that a formula can read: the label, and numbers."""
    found: FeedbackRules = {}
    for name, arrival in by_name(
        spec, {each: outcomes[each] for each in outcomes if each.kind == "number"}
    ).items():
        if isinstance(arrival, timedelta):
            found[name] = arrival // MILLISECOND
        else:
            found[name] = "at" if isinstance(arrival, Stamped) else arrival
    return found


def stamped(spec: Spec, outcomes: Outcomes) -> dict[str, str]:
    """Return, by the name of each outcome with `at`, the header of its stamps."""
    return {name: each.at for name, each in by_name(spec, outcomes).items() if isinstance(each, Stamped)}


def names(spec: Spec, outcomes: Outcomes) -> list[str]:
    """Return the frozen columns that `feedback` adds."""
    stamps = [STAMP + name for name in stamped(spec, outcomes)]
    return [] if spec.feedback is None else [CUTOFF, SHOWN, *stamps, *[LAST_STAMP] * bool(stamps)]


def fields(spec: Spec, file: RawFile, outcomes: Outcomes, values: dict[str, str]) -> dict[str, str]:
    """Return SQL for each outcome with `at`, and for its stamp. `values` has each outcome's own SQL."""
    found, kinds = {}, {column.name: column.kind for column in outcomes}
    for name, header in stamped(spec, outcomes).items():
        value, has_happened = values[name], f"({values[name]}) > 0"
        if kinds.get(name) == "category":
            has_happened = f"({value}) IS NOT NULL"
        elif name in kinds:
            # An empty cell is 0, or it would differ from an outcome that is on its way.
            found[name] = value = f"coalesce(nullif({value}, {NAN}), 0)"
            has_happened = f"{value} <> 0"
        found[STAMP + name] = f"CASE WHEN {has_happened} THEN {Cell(file, header).arrival('_clock')} END"
    return found


def add_cutoffs(db: Database, spec: Spec, outcomes: Outcomes) -> None:
    """Give the table `log` the rest of the columns in `names`."""
    if spec.feedback is None:
        return
    _check_clock(db, spec, outcomes)
    added = f'_clock AS {SHOWN}, min(_clock) OVER (PARTITION BY "group") AS {CUTOFF}'
    stamps, replaced = [quoted(STAMP + name) for name in stamped(spec, outcomes)], ""
    if stamps:
        added += f", coalesce(greatest({', '.join(stamps)})::DOUBLE, {NAN}) AS {LAST_STAMP}"
        replaced = f"REPLACE ({', '.join(f'coalesce({each}::DOUBLE, {NAN}) AS {each}' for each in stamps)})"
    db.execute(f"CREATE OR REPLACE TABLE log AS SELECT * {replaced}, {added} FROM log ORDER BY rowid")


def _check_clock(db: Database, spec: Spec, outcomes: Outcomes) -> None:
    delays = [each for each in by_name(spec, outcomes).values() if isinstance(each, timedelta) and each]
    local = "epoch_ms(to_timestamp(_clock / 1000)::TIMESTAMP)"
    for unit, tick in TICKS.items():
        finer = f"FROM log WHERE _clock % {tick} <> 0 AND {local} % {tick} <> 0 LIMIT 1"
        if delays and min(delays) // MILLISECOND < tick and not db.execute(finer).fetchall():
            raise AssayError(
                f"feedback: a delay of {min(delays).total_seconds():g}s is finer than the clock in "
                f"{spec.time!r}, which has only whole {unit}. Give a longer one, or a finer clock."
            )
