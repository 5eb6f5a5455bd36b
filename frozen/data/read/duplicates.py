"""Rows that a log holds more than once, merged into one row for each impression."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from frozen.data.read import repeats
from frozen.data.read.repeats import Repeats
from frozen.data.read.sql import Database, one_value, quoted
from frozen.data.spec.columns import POSITION, PROPENSITY, SHUFFLED, is_outcome
from frozen.data.spec.cuts import DAY, EPOCH, UNITS, RelativeCut, between, in_zone
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import ONE_ROW, Spec

KNOWN_WHEN_SHOWN = {
    *("raw_user", "raw_item", "_anonymous", "_clock", "day", "group"),
    *("incumbent", POSITION, SHUFFLED, PROPENSITY),
}
UNMERGED_COPIES = (
    "Copies of a row give its label away, and `duplicates: keep` keeps them, so a model may not use other "
    "rows with a row's timestamp. If the copies are not real, take that key out of the spec."
)


def as_shown(spec: Spec) -> str:
    """Return SQL for the columns in which duplicates are equal. None of them is an outcome."""
    return ", ".join([repeats.impression(spec), "_clock", *_context(spec)])


def drop(db: Database, spec: Spec, table: str) -> int:
    """Merge the repeats that give the label away, and any duplicates that the spec asks to drop.

    Return how many rows went. Which rows remain, and their order, depend on no test outcome.
    """
    if spec.duplicates == "keep":
        return 0
    is_development = _is_development(db, spec)
    found = repeats.measure(db, spec, f"FROM {table} WHERE {is_development}")
    if found.copies_leak or found.later_repeats_leak:
        return _merge(db, spec, table, repeats.impression(spec), found.reach_ms, is_development)
    if spec.duplicates == "drop":
        return _merge(db, spec, table, as_shown(spec), 0, is_development)
    return 0


def measure_unmerged(db: Database, spec: Spec) -> Repeats:
    """Return how the repeats that `duplicates: keep` leaves in the log leak the label."""
    if spec.duplicates != "keep":
        return Repeats()
    return repeats.measure(db, spec, f"FROM log WHERE {_is_development(db, spec)}")


def notices(spec: Spec, dropped: int) -> list[str]:
    if not dropped:
        return []
    if spec.duplicates == "drop":
        return [f"{dropped:,} duplicate rows were dropped, as the spec asks."]
    return [
        f"{dropped:,} rows repeat an earlier row of the same list and item in a way that gives the label "
        "away, as after a join, a retry or in a stream of events. These duplicates were merged into the "
        f"first row, which is positive if any of them was. {ONE_ROW}"
    ]


def _merge(db: Database, spec: Spec, table: str, key: str, reach_ms: int, is_development: str) -> int:
    """Make one row of each run of rows with one `key` and no longer gap than `reach_ms`.

    It is the first of them as it was shown, with the outcomes of the first positive one.
    """
    # Empty cells sort last, and an action's row often lacks the context that its view has.
    earliest = ", ".join(["_clock", *_context(spec), "_row"])
    in_order = f"OVER (PARTITION BY {key} ORDER BY {earliest})"
    begins = f"coalesce(_clock - lag(_clock) {in_order} > {reach_ms}, true)"
    rows = f"SELECT *, rowid AS _row, {is_development} AS _is_development FROM {table}"
    rows = f"SELECT *, CASE WHEN {begins} THEN _row END AS _begins FROM ({rows})"
    first = f"last_value(_begins IGNORE NULLS) {in_order} AS _first"
    db.execute(f"CREATE TABLE runs AS SELECT _row, _is_development, {first} FROM ({rows})")

    dropped = int(one_value(db, "SELECT count(*) FILTER (_row <> _first) FROM runs"))
    if dropped:
        db.execute(f"CREATE OR REPLACE TABLE {table} AS {_merged(db, spec, table)}")
    db.execute("DROP TABLE runs")
    return dropped


def _merged(db: Database, spec: Spec, table: str) -> str:
    """Return a query for one row of each of the `runs`, in file order."""
    shown = KNOWN_WHEN_SHOWN | {column.name for column in declared(spec, "context")}
    columns = [name for name in db.table(table).columns if name not in shown and not name.startswith("_text")]
    amounts = [quoted(name) for name in columns if is_outcome(name)]
    others = [quoted(name) for name in columns if not is_outcome(name)]

    # A run may cross into the test window, whose outcomes must not reach a development row.
    same_side = "head._row = runs._first AND head._is_development = runs._is_development"
    largest = ", ".join(f"max({name}) AS {name}" for name in amounts)
    acted = "first(runs._row ORDER BY label DESC, _clock, runs._row) AS _acted"
    outcomes = f"""SELECT runs._first, {acted}, {largest}
                   FROM runs JOIN runs head ON {same_side} JOIN {table} ON {table}.rowid = runs._row
                   GROUP BY runs._first"""

    taken = [*(f"best.{name} AS {name}" for name in amounts), *(f"acted.{name} AS {name}" for name in others)]
    return f"""SELECT shown.* REPLACE ({", ".join(taken)}) FROM ({outcomes}) best
               JOIN {table} shown ON shown.rowid = best._first JOIN {table} acted ON acted.rowid = best._acted
               ORDER BY best._first"""


def _context(spec: Spec) -> list[str]:
    return [quoted(column.name) for column in declared(spec, "context")]


def _is_development(db: Database, spec: Spec) -> str:
    """Return SQL for the rows before the test window, from the loaded table `log`."""
    start = spec.split.test
    if isinstance(start, RelativeCut):
        [(last_day, last_ms)] = db.execute("SELECT max(day), max(_clock) FROM log").fetchall()
        last_time = datetime.fromtimestamp((last_ms or 0) / 1000, ZoneInfo(spec.time_zone))
        start = start.before(EPOCH + (last_day or 0) * DAY, last_time)

    has_moment = any(_is_moment(cut) for cut in spec.cuts())
    if has_moment or spec.embargo % DAY:
        start = in_zone(start, spec.time_zone)
    return between(None, start)


def _is_moment(cut: date | RelativeCut) -> bool:
    return UNITS[cut.unit] < DAY if isinstance(cut, RelativeCut) else isinstance(cut, datetime)
