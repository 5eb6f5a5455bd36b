"""Outcomes that arrive late: what was known at a moment, and how ripe each row was then.

A young row's outcome may be still on its way. Its ripeness is the share of such outcomes that arrive within
its age. A negative counts only so far, and an amount that has arrived stands for those that have not.
"""

from collections.abc import Collection, Sequence

import numpy as np

from frozen.contracts import SHOWN, STAMP, Array, Columns
from frozen.records.manifest import Late

LABEL_STAMP = f"{STAMP}label"
LEAST_RIPENESS = 0.1
"""So that one quick sale cannot stand for more than ten."""

Delays = dict[str, Array]
"""By stamp, the sorted delays of the outcomes that arrived."""


def needs(late: Sequence[Late], names: Collection[str]) -> list[str]:
    """Return the further columns that these must be read with."""
    more = [
        name
        for each in late
        if each.column in names or each.stamp in names
        for name in (each.part, each.stamp)
    ]
    return [name for name in dict.fromkeys([*more, SHOWN]) if name not in names] if more else []


def delays(history: Columns, end: int) -> Delays:
    """Return the delays in the older half of history, since the newer lacks its longest."""
    shown, found = history[SHOWN], {}
    is_older = shown <= (shown.min() + shown.max()) / 2
    for name in (name for name in history if name.startswith(STAMP)):
        found[name] = np.sort((history[name] - shown)[is_older & (history[name] < end)])
    return found


def ripeness(usual: Array, age: Array) -> Array:
    if not len(usual):
        return np.ones(len(age))
    return np.asarray(np.maximum(usual.searchsorted(age, "right") / len(usual), LEAST_RIPENESS))


def as_known(rows: Columns, late: Sequence[Late], end: int) -> Columns:
    """Return the columns without what arrived from `end` on: it reads as 0, and has no stamp."""
    found = dict(rows)
    for each in (each for each in late if each.stamp in rows):
        is_pending = rows[each.stamp] >= end
        found[each.stamp] = np.where(is_pending, np.nan, rows[each.stamp])
        if each.part in rows:
            found[each.part] = np.where(is_pending, 0, rows[each.part])
    return _with_totals(found, rows, late)


def ripened(rows: Columns, late: Sequence[Late], end: int, usual: Delays) -> Columns:
    """Return the columns with each amount that had arrived by `end` scaled up by its row's ripeness.

    Where the label is late too, ripeness weighs the rows themselves, and the amounts stay.
    """
    if LABEL_STAMP in usual:
        return rows
    found = dict(rows)
    for each in (each for each in late if each.column.startswith("_") and each.column in rows):
        stamp, weight = rows[each.stamp], 1 / ripeness(usual[each.stamp], end - rows[SHOWN])
        found[each.part] = rows[each.part] * np.where(np.isnan(stamp), 1, weight * (stamp < end))
    return _with_totals(found, rows, late)


def _with_totals(changed: Columns, before: Columns, late: Sequence[Late]) -> Columns:
    """Return the changed columns, with each sum added up again from its parts, so that no rounding tells."""
    for column in {each.column for each in late if each.part != each.column and each.column in before}:
        parts = [
            values for name, values in sorted(changed.items()) if name != column and name.startswith(column)
        ]
        changed[column] = np.sum(parts, axis=0)
    return changed
