"""Notices about a dataset's windows and columns, from development rows alone."""

from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from frozen.contracts import Together
from frozen.data.dataset.manifest import FOLDS
from frozen.data.dataset.parquet import attach, side_rows
from frozen.data.read.repeats import has_fine_clock
from frozen.data.read.sql import Database, one_value
from frozen.data.spec.cuts import day_of
from frozen.data.spec.layout import declared, side_key
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError
from frozen.records.manifest import Window

SAMPLE_ROWS = 40_000
SAMPLE_CELLS = 20_000_000
FEW_USERS = 30
REQUEST_MS = 60_000


def check_side_dates(spec: Spec, windows: dict[str, Window]) -> None:
    name, earliest = next(iter(windows.items()))
    for side in spec.sides().values():
        if side.as_of and not side.valid_from and side.as_of >= day_of(earliest.start):
            raise AssayError(
                f"{side.file} is dated {side.as_of} (`as_of`), after the cut-off of {name} at the start of "
                f"{earliest.start}, so it may hold that window's outcomes. Use an earlier copy."
            )


def window_notices(spec: Spec, windows: dict[str, Window]) -> list[str]:
    notices = []
    folds = len(windows) - 2
    if spec.folds is None and folds < FOLDS:
        notices.append(f"The log is too short for {FOLDS} useful backtest folds, so it has {folds}.")

    early = [f"{window.overlap:,} in {name}" for name, window in windows.items() if window.overlap]
    if early:
        notices.append(
            f"Some rows are stamped before the last row of their history: {', '.join(early)}. "
            "They are kept; `embargo` in the spec leaves a gap."
        )
    return notices


def draw_sample(db: Database, spec: Spec, out: Path, width: int) -> tuple[pa.Table, list[str]]:
    """Return whole lists of development rows with their side columns, and notices on joins that fail.

    A row holds `width` numbers.
    """
    rows = one_value(db, "SELECT count(*) FROM development")
    thinning = rows // min(SAMPLE_ROWS, SAMPLE_CELLS // width) + 1
    lists = one_value(db, 'SELECT count(DISTINCT "group") FROM development')
    if lists <= 20 * thinning:
        thinning = 1
    drawn = f'FROM development WHERE "group" % {thinning} = 0 LIMIT {2 * SAMPLE_ROWS}'
    sample = db.sql(drawn).to_arrow_table()

    notices = []
    for name, side in spec.sides().items():
        key = side_key(spec, name).name
        keys = np.append(sample[key].to_numpy(), 0)
        matched = pq.read_table(out / f"{name}s.parquet", filters=[(key, "in", keys)])
        share = np.mean(side_rows(sample, matched) > 0)
        if share < 0.5:
            early = ", and does `valid_from` go back far enough" if side.valid_from else ""
            notices.append(
                f"{side.file.name} has the {key} of only {share:.0%} of rows. "
                f"Are the ids spelled alike (123 is not 123.0){early}?"
            )
        sample = attach(sample, matched)
    return sample, notices


def list_notices(spec: Spec, sample: pa.Table) -> list[str]:
    notices = []
    for column, header in declared(spec).items():
        if column.kind == "list" and pc.max(pc.list_value_length(sample[column.name])).as_py() == 1:
            notices.append(
                f"The list {header!r} never has more than one item. If its items are separated by something "
                "other than commas, bars or semicolons, set `list_separator` in the spec."
            )
    return notices


def together(db: Database, spec: Spec) -> Together:
    """Return which rows with one timestamp may see each other: all, those of one list, or none."""
    if spec.masks_times() and spec.group and not _are_requests(db, REQUEST_MS):
        return "none"  # a list's rows are given one time, though they did not come together
    if spec.time_is == "acted":
        return "list" if spec.group else "none"  # two actions with one stamp say that one was quick

    if has_fine_clock(db, "log"):
        return "timestamp"
    return "list" if spec.group not in (None, spec.user) and _are_requests(db, 0) else "none"


def _are_requests(db: Database, longest_ms: int) -> bool:
    """Return whether nearly every list is one request: over within `longest_ms`, with no item twice."""
    is_request = f"max(_clock) - min(_clock) <= {longest_ms} AND count(DISTINCT raw_item) = count(*)"
    lists = f'SELECT {is_request} AS whole FROM log GROUP BY "group"'
    return bool(one_value(db, f"SELECT avg(whole::INT) > 0.98 FROM ({lists})"))


def resampled(db: Database, spec: Spec) -> Literal["user", "list"]:
    """Return the unit that the bootstrap resamples: users, or lists where a few users hold most of them."""
    if not spec.group:
        return "user"
    users = 'SELECT count(DISTINCT "group")::DOUBLE AS lists FROM development GROUP BY "user"'
    totals = f"SELECT sum(lists) ** 2 / sum(lists ** 2), sum(lists) FROM ({users})"
    [(effective, lists)] = db.execute(totals).fetchall()
    return "list" if effective < min(FEW_USERS, lists / 2) else "user"


def clock_and_unit_notices(spec: Spec, shown: Together, unit: str, valid: Window) -> list[str]:
    notices = []
    if shown == "none" and spec.masks_times() and spec.group:
        notices.append(
            f"The lists in {spec.group!r} last over a minute or show an item twice, so they may not be "
            "single requests, and a model may not use the other rows of a row's list."
        )
    elif shown == "none" and spec.time_is == "shown":
        notices.append(
            f"The clock in {spec.time!r} is too coarse to show which rows came together, so a model may "
            "not use other rows with a row's timestamp. If the log has a request id, declare it as `group`."
        )
    if unit == "list":
        notices.append(
            f"Few users in {spec.user!r} hold most of the lists, so lists are resampled in place of users. "
            "Intervals then speak for these users' further lists, and not for other users."
        )
    elif not spec.group and valid.lists < FEW_USERS:
        notices.append(
            f"Validation has only {valid.lists} users in {spec.user!r}, so intervals are wide and little "
            "can be confirmed. If the log has a request or session id, declare it as `group`."
        )
    return notices
