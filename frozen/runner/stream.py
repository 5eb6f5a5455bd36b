"""Scoring as a stream, for code that could misuse a whole window of fresh formulas.

A later list's formulas hold the outcomes of earlier lists. So the blocks get a step at a time through a pipe,
from a relay that has kept the scores of each step before it sends the next.
"""

import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from frozen.contracts import CUTOFF, Array, Schema, is_hidden
from frozen.kit.feedback import Feedback, cutoffs
from frozen.runner.fitted import EARLIER_ROWS
from frozen.runner.plan import IS_FRESH, StepPlan
from frozen.runner.tables import StoredTable


def relay(schema: Schema, step: StepPlan, scores_in: BinaryIO, rows_out: BinaryIO) -> None:
    table, formulas = (
        StoredTable(Path(path)) for path in (step["inputs"]["table"], step["inputs"]["columns"])
    )
    rows = {name: column.array() for name, column in table.columns.items()}
    numbers = np.zeros(len(rows["user"]), np.int64)
    if formulas.notes.get(IS_FRESH):
        cutoff = rows[CUTOFF] if CUTOFF in rows else cutoffs(rows["group"], rows["time"])
        numbers = step_numbers(cutoff, Feedback(schema.feedback, schema.time_zone))

    sent = {name: values for name, values in rows.items() if not is_hidden(name)}
    sent |= {name: column.array() for name, column in formulas.columns.items()}
    scores = np.empty((len(step["seeds"]) + 1, len(numbers)))
    for own, shown in _with_earlier_rows(numbers, rows["user"]):
        pickle.dump({name: values[shown] for name, values in sent.items()}, rows_out)
        rows_out.flush()
        answer = np.frombuffer(scores_in.read(8 * len(scores) * len(shown)), np.float64)
        scores[:, own] = answer.reshape(len(scores), len(shown))[:, shown.searchsorted(own)]
    scores.tofile("scores.bin")


def answer(score: Callable[[pd.DataFrame], Array], rows_in: BinaryIO, scores_out: BinaryIO) -> None:
    """Score each step that the relay sends, until it has no more."""
    while rows_in.peek(1):  # type: ignore[attr-defined]
        scores_out.write(score(pd.DataFrame(pickle.load(rows_in), copy=False)).tobytes())
        scores_out.flush()


def step_numbers(cutoff: Array, feedback: Feedback) -> Array:
    """Return each row's step. A step ends before any outcome of its own lists can have arrived."""
    moments, which = np.unique(cutoff, return_inverse=True)
    ends = moments.searchsorted(feedback.soonest(moments), "right")
    is_first, start = np.zeros(len(moments), bool), 0
    while start < len(moments):
        is_first[start], start = True, ends[start]
    return np.asarray(is_first.cumsum()[which] - 1)


def _with_earlier_rows(step: Array, user: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each step's rows, and those with the latest earlier rows of their users, as a server has them."""
    by_user = np.lexsort((step, user))
    place, begins = np.argsort(by_user), user[by_user].searchsorted(user)
    by_step = np.argsort(step, kind="stable")
    for own in np.split(by_step, np.flatnonzero(np.diff(step[by_step])) + 1):
        firsts = own[np.unique(user[own], return_index=True)[1]]
        earlier = [by_user[max(begins[row], place[row] - EARLIER_ROWS) : place[row]] for row in firsts]
        yield own, np.sort(np.concatenate([own, *earlier]))
