"""Notices about a log's rows as they were read. None quotes an id or depends on a test outcome."""

from datetime import date

from frozen.data.cuts import between
from frozen.data.database import Database, one_value, quoted
from frozen.data.layout import declared
from frozen.data.log import Log, Outcomes
from frozen.data.spec import ONE_ROW, Spec
from frozen.data.values import MISSING_IDS

SAMPLE_ROWS = 200_000
REPEAT_WITHIN_MS = 24 * 3_600_000
MOSTLY = 0.8


def notices(log: Log, outcomes: Outcomes, test_start: date) -> list[str]:
    db, spec = log.db, log.spec
    found = [
        _empty_files(log),
        _unseen_words(log, test_start),
        _anonymous(db, spec),
        _missing_items(db, spec),
        _float_ids(db, spec, "user"),
        _float_ids(db, spec, "item"),
        _duplicates(db, spec, outcomes, test_start),
        _event_stream(db, test_start),
    ]
    return [notice for notice in found if notice]


def _empty_files(log: Log) -> str | None:
    if not log.empty_files:
        return None
    return f"{len(log.empty_files):,} of the log's files have no rows, such as {log.empty_files[0].name}."


def _unseen_words(log: Log, test_start: date) -> str | None:
    unseen = [word for word, count in log.count_words(test_start).items() if not count]
    if not unseen:
        return None
    words = ", ".join(map(repr, unseen))
    return f"`one_of` lists {words}, which no development row of {log.spec.label.column!r} holds."


def _anonymous(db: Database, spec: Spec) -> str | None:
    rows = one_value(db, "SELECT count_if(_anonymous) FROM log")
    if not rows:
        return None
    notice = f"{rows:,} rows have no user in {spec.user!r}. Each anonymous list is a new, cold user."
    if spec.group:
        return notice
    return f"{notice} Rows with one time count as one list, unless `group` names a request or session."


def _missing_items(db: Database, spec: Spec) -> str | None:
    rows = one_value(db, f"SELECT count_if(raw_item IN {MISSING_IDS}) FROM log")
    if not rows:
        return None
    return f"{rows:,} rows have a word such as NULL in {spec.item!r}. Each such word counts as one item."


def _float_ids(db: Database, spec: Spec, key: str) -> str | None:
    ids = f"SELECT DISTINCT raw_{key} AS id FROM log"
    if key in spec.sides():
        ids += f' UNION SELECT "{key}" FROM {key}_side'
    whole_floats = r"SELECT split_part(id, '.', 1) FROM ids WHERE regexp_full_match(id, '-?\d+\.0+')"
    both = one_value(db, f"WITH ids AS ({ids}) SELECT count(*) FROM ids WHERE id IN ({whole_floats})")
    if not both:
        return None
    return (
        f"{both:,} ids in {getattr(spec, key)!r} are written both like 123 and like 123.0, and count as "
        f"different {key}s. A file has its ids as floats: write them as integers."
    )


def _duplicates(db: Database, spec: Spec, outcomes: Outcomes, test_start: date) -> str | None:
    if spec.duplicates:
        return None
    # Test rows have no outcomes here but the label, which is left out, so theirs is an upper bound.
    label = f"CASE WHEN {between(None, test_start)} THEN label END"
    columns = [quoted(column.name) for column in (*declared(spec, "context"), *outcomes)]
    content = ", ".join(
        ["raw_user", "raw_item", "_clock", label, *(['"group"'] if spec.group else []), *columns]
    )
    repeats = one_value(db, f"SELECT count(*) - count(DISTINCT hash({content})) FROM log")
    if not repeats:
        return None
    return (
        f"{repeats:,} rows are duplicates of an earlier row, and each counts again. Set `duplicates: drop` "
        "in the spec to leave them out, or `duplicates: keep` if they are real."
    )


def _event_stream(db: Database, test_start: date) -> str | None:
    """In a stream of events, nearly every positive follows a view of its item, and few views follow one."""
    thinning = one_value(db, "SELECT count(*) FROM log") // SAMPLE_ROWS + 1
    sample = f"FROM log WHERE {between(None, test_start)} AND md5_number_lower(raw_user) % {thinning} = 0"
    since = "_clock - lag(_clock) OVER (PARTITION BY raw_user, raw_item ORDER BY _clock, label)"
    repeats = f"SELECT label, coalesce({since} < {REPEAT_WITHIN_MS}, false)::INT AS again {sample}"
    shares = f"SELECT avg(again) FILTER (label = 1), avg(again) FILTER (label = 0) FROM ({repeats})"
    [(positives, negatives)] = db.execute(shares).fetchall()
    if not positives or positives < MOSTLY or positives < 2 * (negatives or 0):
        return None
    return (
        f"{positives:.0%} of the positives repeat an earlier row of the same user and item. If the log has "
        "one row for the view and another for the action, the view is a false negative and the repeat gives "
        f"the label away. {ONE_ROW}"
    )
