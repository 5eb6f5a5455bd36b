"""Notices about a log's rows as they were read. None quotes an id or depends on a test outcome."""

from datetime import date

from frozen.data.read import duplicates
from frozen.data.read.log import Log
from frozen.data.read.sql import Database, one_value
from frozen.data.read.values import MISSING_IDS
from frozen.data.spec.spec import Spec


def notices(log: Log, test_start: date) -> list[str]:
    db, spec = log.db, log.spec
    found = [
        _empty_files(log),
        _unseen_words(log, test_start),
        _anonymous(db, spec),
        _missing_items(db, spec),
        _duplicates(db, spec),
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


def _duplicates(db: Database, spec: Spec) -> str | None:
    if spec.duplicates:
        return None
    repeats = one_value(db, f"SELECT count(*) - count(DISTINCT hash({duplicates.as_shown(spec)})) FROM log")
    if not repeats:
        return None
    return (
        f"{repeats:,} rows are duplicates of an earlier row, and each counts again. Set `duplicates: drop` "
        "in the spec to leave them out, or `duplicates: keep` if they are real."
    )
