"""Samples of whole users. Ids are hashes, so the lowest are a fair draw, and the same one every time."""

import numpy as np

from frozen.contracts import Array


def nth_lowest(users: Array, n: int) -> int:
    """Return the user of the nth row by id, or the highest if there are fewer rows."""
    place = min(n, len(users)) - 1
    return int(np.partition(users, place)[place])


def some_users(users: Array, rows: int) -> Array:
    """Return the numbers of at most so many rows. The last user's excess costs the sample its oldest rows."""
    return np.flatnonzero(users <= nth_lowest(users, rows))[-rows:]
