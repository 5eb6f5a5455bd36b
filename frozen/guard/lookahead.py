"""The look-ahead probe: dropping later rows must not change earlier rows' scores.

Isolation cannot stop this leak: the time of a user's next impression is in the rows to score, and
it nearly gives away the watch time of this one.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Array, Together
from frozen.data.dataset.parquet import arrow, numpy
from frozen.guard.cuts import TimeCuts
from frozen.refusal import Refused, Verdict
from frozen.scoring.prediction import Prediction

ROUNDING = 1e-3
"""The tolerance, as a share of the spread of scores within a list. float32 batches differ by far less."""
SEARCHED_ROWS = 50_000
SUSPECTS = 3
"""For each kind of pass, how many of the rows that moved most get a true cut."""
DEEP_SUSPECTS = 10
MISS_CHANCE = 0.01
TABLES_IN_A_JOB = 6
TIES = {
    "timestamp": "",
    "list": ". This log's clock is coarse, so other lists' rows with the same timestamp count as later",
    "none": ". This log's clock is coarse, so rows with the same timestamp count as later",
}

Scorer = Callable[[list[pa.Table]], list[Array]]
"""The fitted model's scores for each table."""


class Probe:
    """Tests one candidate for look-ahead on these rows.

    Its cuts are drawn from the candidate's hash: repeatable, yet not known to whoever writes the code.
    """

    def __init__(self, rows: pa.Table, together: Together, candidate: Candidate) -> None:
        self._rows, self._together = rows, together
        self._rng = np.random.default_rng([int(candidate.hash, 16), len(rows)])
        self._cuts = TimeCuts(rows, together, self._rng)
        self._masks = self._cuts.early_and_late()

    def tables(self, most: int | None = None) -> list[pa.Table]:
        """Return the rows as they stood at an early moment and at a late one."""
        return [self._rows.filter(arrow(keep)) for keep in self._masks[:most]]

    def check(self, whole: Prediction, parts: list[Prediction]) -> None:
        """Raise `Refused` if the scores of `tables` differ from those that the whole gave their rows."""
        self._compare(whole.scores, self._masks[: len(parts)], [part.scores for part in parts])

    def search(self, whole: Prediction, score: Scorer) -> None:
        """Raise `Refused` for look-ahead that touches too few rows for two cuts to meet it.

        A pass cuts every user at a different moment. That may also move an honest score, such as one
        that counts other users' earlier rows, so a true cut settles each suspect.
        """
        self._search(whole, score, self._cuts.length_near(SEARCHED_ROWS), None, SUSPECTS)

    def search_deeply(self, whole: Prediction, score: Scorer, requests: float) -> None:
        """Raise `Refused` for look-ahead on any row. On so many requests it is missed with MISS_CHANCE.

        If each request is the last before a cut with the chance q, all of them escape with (1 - q)^requests.
        """
        exposure = 1 - MISS_CHANCE ** (1 / requests) if requests > 1 else 1
        self._search(whole, score, len(self._rows), exposure, DEEP_SUSPECTS)

    def _search(
        self, whole: Prediction, score: Scorer, length: int, exposure: float | None, most: int
    ) -> None:
        rows, scores = self._rows.slice(0, length), whole.scores[:length]
        cuts = TimeCuts(rows, self._together, self._rng)
        limit = tolerance(whole.scores, numpy(self._rows["group"]))

        suspects: list[int] = []
        for change in _changes(rows, scores, cuts, score, exposure):
            suspects += [row for row in np.argsort(-change)[:most] if change[row] > limit]

        for masks in _batched(map(self._cuts.at, dict.fromkeys(suspects))):
            self._compare(whole.scores, masks, score([self._rows.filter(arrow(keep)) for keep in masks]))

    def _compare(self, whole: Array, masks: list[Array], parts: list[Array]) -> None:
        limit = tolerance(whole, numpy(self._rows["group"]))
        for keep, part in zip(masks, parts, strict=True):
            moved = int((np.abs(part - whole[keep]) > limit).sum())
            if moved:
                raise Refused(
                    Verdict.LEAK,
                    f"look-ahead: {moved} scores changed when later rows were dropped. A row may use history "
                    "and earlier rows only: no next impression, list size, or statistic over all rows to "
                    f"score{TIES[self._together]}",
                )


def _changes(
    rows: pa.Table, scores: Array, cuts: TimeCuts, score: Scorer, exposure: float | None
) -> Iterator[Array]:
    """Yield, for each kind of pass, the most that each row's score moved while it was before its cut."""
    change = np.zeros(len(scores))
    for masks in _batched(cuts.passes("visit", exposure)):
        parts = score([rows.filter(arrow(keep)) for keep in masks])
        change = np.maximum(change, _largest_change(scores, masks, parts))
    yield change

    # Rows that are handed to a stranger still count for their items, so honest scores seldom move.
    for unit, ids in (("user", ["user", "group"]), ("group", ["group"])):
        change = np.zeros(len(scores))
        with suppress(Refused):  # on a log with no new users, an honest model need not handle one
            for masks in _batched(cuts.passes(unit, exposure)):
                wholes = score([_with_new_ids(rows, ~keep, ids) for keep in masks])
                parts = [whole[keep] for whole, keep in zip(wholes, masks, strict=True)]
                change = np.maximum(change, _largest_change(scores, masks, parts))
        yield change


def _batched(cuts: Iterator[Array]) -> Iterator[list[Array]]:
    """Yield a few cuts at a time, so that neither memory nor a job's time depends on their number."""
    while some := list(islice(cuts, TABLES_IN_A_JOB)):
        yield some


def _with_new_ids(rows: pa.Table, chosen: Array, ids: list[str]) -> pa.Table:
    for name in ids:
        values = numpy(rows[name])
        new_ids = np.where(chosen, ~values, values)
        rows = rows.set_column(rows.schema.get_field_index(name), name, arrow(new_ids))
    return rows


def _largest_change(scores: Array, masks: list[Array], parts: list[Array]) -> Array:
    change = np.zeros(len(scores))
    for keep, part in zip(masks, parts, strict=True):
        change[keep] = np.maximum(change[keep], np.abs(part - scores[keep]))
    return change


def tolerance(scores: Array, group: Array) -> float:
    """Return the largest change in a score that counts as rounding.

    The spread is taken from the steps between a list's neighbours, so a few huge scores buy no slack.
    """
    _, index, size = np.unique(group, return_inverse=True, return_counts=True)
    order = np.lexsort((scores, index))
    same_list = np.diff(index[order]) == 0
    steps = np.diff(scores[order]) * same_list
    list_size = size[index[order][1:]]

    floor = 1e-13 * np.median(np.abs(scores))  # float64's own rounding
    spreads = (steps * list_size)[steps > floor]
    if not len(spreads):
        return float(floor)
    return float(floor + ROUNDING * np.quantile(spreads, 0.25))
