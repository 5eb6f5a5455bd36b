"""A ranked log's rows, list by list and in the order in which they were shown."""

from functools import cached_property

import numpy as np

from frozen.contracts import Array, Columns

ERRORS = 3.3
"""A check fails beyond so many standard errors. A sound log meets a dozen checks, and should pass all."""


class ShownLists:
    """Lists in time order, each from its top row down. The rows given are in time order too.

    They need `group` and `position`.
    """

    def __init__(self, rows: Columns) -> None:
        _, first_row, list_of_row = np.unique(rows["group"], return_index=True, return_inverse=True)
        began = first_row[list_of_row]
        self.order = np.lexsort((rows["position"], began))
        self.rows = take(rows, self.order)
        _, self.first, self.index, self.size = np.unique(
            began[self.order], return_index=True, return_inverse=True, return_counts=True
        )

    def __getitem__(self, column: str) -> Array:
        return self.rows[column]

    def __contains__(self, column: str) -> bool:
        return column in self.rows

    @cached_property
    def slot(self) -> Array:
        """Each row's position, counted from 0 among those that the log has."""
        return np.unique(self["position"], return_inverse=True)[1]

    @cached_property
    def is_shuffled(self) -> Array:
        """Whether each list has a row that is flagged as shuffled."""
        return self.total(self["shuffled"]) > 0 if "shuffled" in self else np.zeros(len(self.size), bool)

    @cached_property
    def is_ranked(self) -> Array:
        """Whether each list was left to production, and gave it something to order."""
        return np.asarray(~self.is_shuffled & (self.size > 1))

    def total(self, values: Array) -> Array:
        """Return each list's sum of its rows' values."""
        return np.bincount(self.index, values, len(self.size))

    def centred(self, values: Array) -> Array:
        """Return the rows' values less the mean of their list."""
        return np.asarray(values - (self.total(values) / self.size)[self.index])

    def agreement(self, score: Array) -> Array:
        """Return, for each list, 1 if the score only falls from the top, -1 if it only rises, 0 if tied.

        It is Goodman and Kruskal's gamma over rows that are 1, 2, 4, ... places apart, which takes
        far less time than all pairs.
        """
        falls, differs = np.zeros(len(self.size)), np.zeros(len(self.size))
        for lag in 2 ** np.arange(int(self.size.max() - 1).bit_length()):
            is_pair = self.index[lag:] == self.index[:-lag]
            sign = np.sign(score[:-lag] - score[lag:]) * is_pair
            falls += np.bincount(self.index[lag:], sign, len(self.size))
            differs += np.bincount(self.index[lag:], np.abs(sign), len(self.size))
        return np.asarray(falls / np.maximum(differs, 1))

    def in_given_order(self, values: Array) -> Array:
        """Return one value for each row, put back in the order of the rows that were given."""
        given = np.empty_like(values)
        given[self.order] = values
        return given


def take(rows: Columns, chosen: Array | slice) -> Columns:
    return {name: values[chosen] for name, values in rows.items()}


def is_clearly_above(values: Array, level: float) -> bool:
    """Return whether the mean of independent values is above `level` by more than their noise."""
    if len(values) < 10:
        return False
    return bool(values.mean() - level > ERRORS * values.std(ddof=1) / np.sqrt(len(values)))
