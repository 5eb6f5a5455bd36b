"""Dense Adam with L2, bit for bit, without a pass over a large table for every batch.

A row that a batch does not use still moves, but in a way that depends on nothing else. So its steps
wait until it is next read, and are then taken together while the row is in the processor's cache.
"""

import numba
import numpy as np

from frozen.contracts import Array

RATE = 1e-3
L2 = np.float32(1e-6)
BETA1, GAIN1 = np.float32(0.9), np.float32(0.1)
BETA2, GAIN2 = np.float32(0.999), np.float32(0.001)
NEGLIGIBLE = np.float32(1e-17)
"""A smaller gradient's square changes no step, and is a subnormal number, which is very slow."""
SMALL_TABLE = 100_000
"""Up to this many rows, a pass over them all costs less than picking some out."""
CACHED_ROWS = 64


class Adam:
    def __init__(self, table: Array) -> None:
        self._state = (table, np.zeros_like(table), np.zeros_like(table))  # weights and both moments
        self._rows = self._state  # the part of the state that was last read
        self._taken = np.zeros(len(table), np.int64)  # how many steps each row has had
        self._schedule = np.empty((0, 2), np.float32)  # each step's rate and floor
        self._waits = len(table) > SMALL_TABLE

    def read(self, slots: Array) -> tuple[Array, Array]:
        """Return rows that are up to date, and where among them each of `slots` lies."""
        if not self._waits:
            return self._rows[0], slots

        # The steps taken go in the high bits, so that one sort also groups the rows by what they lack.
        keys, places = np.unique((self._taken.take(slots) << 32) | slots, return_inverse=True)
        taken = keys >> 32
        self._used = keys & 0xFFFFFFFF

        self._rows = tuple(array.take(self._used, axis=0) for array in self._state)
        self._advance(np.zeros_like(self._rows[0]), taken)
        return self._rows[0], places.astype(slots.dtype)

    def step(self, gradient: Array) -> None:
        """Take one step. `gradient` belongs to the rows last read; for every other row it is zero."""
        taken = len(self._schedule)
        root = (1 - 0.999 ** (taken + 1)) ** 0.5
        rate = RATE * root / (1 - 0.9 ** (taken + 1))
        floor = 1e-8 * root
        self._schedule = np.vstack([self._schedule, [rate, floor]], dtype=np.float32)

        self._advance(gradient, np.full(len(gradient), taken))
        if self._waits:
            self._write()

    def settle(self) -> None:
        """Bring the whole table up to date."""
        if not self._waits:
            return
        size = len(self._taken)
        for slots in np.array_split(np.arange(size), size // SMALL_TABLE):
            self.read(slots)
            self._write()

    def _advance(self, gradient: Array, taken: Array) -> None:
        """`taken` is sorted, so rows that lack the same steps lie together."""
        begins = np.diff(taken, prepend=-1) > 0
        begins[::CACHED_ROWS] = True
        row_bounds = np.append(np.flatnonzero(begins), len(taken))
        bounds = row_bounds.astype(np.uint64) * gradient.shape[1]

        w, first, second = (array.ravel() for array in self._rows)
        _steps(w, first, second, gradient.ravel(), bounds, taken[begins], self._schedule)

    def _write(self) -> None:
        for array, rows in zip(self._state, self._rows, strict=True):
            row = f"V{array.strides[0]}"  # a row is copied faster as one item
            array.view(row).put(self._used, rows.view(row))
        self._taken[self._used] = len(self._schedule)


@numba.njit(nogil=True, error_model="numpy")
def _steps(
    w: Array, first: Array, second: Array, gradient: Array, bounds: Array, taken: Array, schedule: Array
) -> None:
    for run in range(len(taken)):
        for step in range(taken[run], len(schedule)):
            rate, floor = schedule[step, 0], schedule[step, 1]
            for i in range(bounds[run], bounds[run + 1]):
                g = gradient[i] + L2 * w[i]
                size = max(abs(g), NEGLIGIBLE)
                m = BETA1 * first[i] + GAIN1 * g
                v = BETA2 * second[i] + GAIN2 * (size * size)
                first[i] = m
                second[i] = v
                w[i] -= rate * (m / (np.sqrt(v) + floor))
