"""Checks that the log holds whole lists, each of them once."""

import numpy as np

from frozen.scoring.slates import ERRORS, ShownLists

MOST_SHARED, MOST_MISSING = 0.02, 0.1
"""Shares of rows that move a lift by less than its usual error."""


def share_positions(shown: ShownLists) -> bool:
    """Return whether lists have several rows in one position, as when `group` names a session."""
    is_repeat = (np.diff(shown.index) == 0) & (np.diff(shown["position"]) == 0)
    return bool(is_repeat.sum() > MOST_SHARED * len(shown.index))


def have_gaps(shown: ShownLists) -> bool:
    """Return whether rows are missing inside the lists. A position that no list has is no gap."""
    rows_in_slot = np.bincount(shown.slot)
    slots_so_far = np.cumsum(rows_in_slot > 0.01 * rows_in_slot.max())[shown.slot]
    steps = np.diff(slots_so_far)[np.diff(shown.index) == 0]
    missing = np.maximum(steps - 1, 0).sum()
    return bool(missing > MOST_MISSING * (len(steps) + missing))


def end_at_a_positive(shown: ShownLists) -> bool:
    """Return whether a list's last row is a positive twice as often as other rows in that position."""
    label, slot = shown["label"], shown.slot
    is_last = np.append(np.diff(shown.index) != 0, True)

    # A short list may be chosen from more often, so only lists with a positive are compared.
    counts = (shown.total(label) > 0)[shown.index]
    inner_rows, inner_positives = (np.bincount(slot, counts * ~is_last * each) for each in (1, label))
    compared = counts & is_last & (inner_rows >= 20)[slot] & (shown.size > 2)[shown.index]
    rate = (inner_positives / np.maximum(inner_rows, 1))[slot[compared]]

    found, expected = label[compared].sum(), rate.sum()
    return bool(found > 0.9 * compared.sum() and found > 2 * expected + ERRORS * np.sqrt(expected + 1))


def lack_empty_lists(shown: ShownLists) -> bool:
    """Return whether lists with no positive were left out: hardly any exist, where chance gives many."""
    slot = shown.slot
    rate = np.bincount(slot, shown["label"]) / np.bincount(slot)
    expected = np.exp(shown.total(np.log1p(-np.minimum(rate, 0.99))[slot])).sum()
    return bool(expected > 10 and (shown.total(shown["label"]) == 0).sum() < 0.05 * expected)
