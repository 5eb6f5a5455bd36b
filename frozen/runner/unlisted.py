"""Scores for unlisted items: those that the item table lacks, so that all their item columns are blank.

History seldom has such rows, so no model has learnt what the blanks mean. To one, a blank title matches no
query; to another, a blank brand escapes every penalty. Each fit therefore measures what blanks do to its
scores for history's newest items, and that is undone wherever an unlisted item is scored.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from frozen.contracts import KEYS, Array, Kind, Schema

DAY_MS = 86_400_000
SAMPLE_ROWS, PAST_ROWS = 4000, 150_000
"""How many rows are scored, and how many before them their formulas read."""
NEWEST_SHARE = 0.25
"""An item is new if it first appears in this last share of history."""
FEW_ROWS = 50
LEARNT_SHARE = 0.1
"""If this share of new items' rows was unlisted in history too, the model knows them as they are."""


@dataclass(frozen=True)
class Correction:
    """What one fitted model adds to the score of an unlisted item."""

    amount: float
    exempt: Array
    """The items that were unlisted in history, for which the model has evidence of its own."""

    def __call__(self, scores: Array, rows: pd.DataFrame, schema: Schema) -> Array:
        at = np.flatnonzero(is_unlisted(rows, schema))
        if not len(at):
            return scores
        corrected = np.array(scores, float)
        corrected[at] += self.amount * np.isin(rows["item"].to_numpy()[at], self.exempt, invert=True)
        return corrected


def corrections(
    score: Callable[[pd.DataFrame], Array], history: pd.DataFrame, schema: Schema
) -> list[Correction] | None:
    """Return a correction for each row of what `score` gives, or None if the model needs none."""
    sample, is_new = _latest_rows(history, schema)
    if is_unlisted(sample, schema)[is_new].mean() >= LEARNT_SHARE:
        return None

    # Under ids that history lacks, so that only the item columns differ between the two.
    listed = sample.assign(item=np.where(is_new, ~sample["item"], sample["item"]))
    kinds = {column.name: column.kind for column in schema.columns if column.source == "item"}
    blanks = {name: _blanked(listed[name].to_numpy(), is_new, kind) for name, kind in kinds.items()}
    unlisted = listed.assign(**blanks)
    lost = score(schema.mark(listed)) - score(schema.mark(unlisted))

    # Blanks can move the other rows of a request too, and only the difference ranks.
    amounts = lost[:, is_new].mean(axis=1) - lost[:, ~is_new].sum(axis=1) / max((~is_new).sum(), 1)
    exempt = np.unique(history["item"].to_numpy()[is_unlisted(history, schema)])
    return [Correction(float(amount), exempt) for amount in amounts] if np.isfinite(amounts).all() else None


def is_unlisted(rows: pd.DataFrame, schema: Schema) -> Array:
    """Return a mask of the rows in which every item column is blank."""
    unlisted = np.ones(len(rows), bool)
    for column in schema.columns:
        if column.source == "item" and unlisted.any():
            unlisted[unlisted] = _is_blank(rows[column.name].to_numpy()[unlisted], column.kind)
    return unlisted


def _latest_rows(history: pd.DataFrame, schema: Schema) -> tuple[pd.DataFrame, Array]:
    """Return history's latest rows, moved by whole days to follow it, and a mask of the new items' rows."""
    newest = int(len(history) * (1 - NEWEST_SHARE))
    rows = history[[*KEYS, *schema.names()]][max(newest, len(history) - SAMPLE_ROWS) :].reset_index(drop=True)

    is_new = ~rows["item"].isin(pd.unique(history["item"].to_numpy()[:newest])).to_numpy()
    if is_new.sum() < FEW_ROWS:  # in a fixed catalogue, any item stands for a new one
        is_new = np.arange(len(rows)) % 5 == 0

    days = int(np.ptp(rows["time"].to_numpy()) // DAY_MS) + 1
    later = {name: rows[name] + days * DAY_MS for name in ("time", *schema.names("time"))}
    return rows.assign(**later, day=rows["day"] + days), is_new


def _is_blank(values: Array, kind: Kind) -> Array:
    if kind == "category":
        return np.asarray(values == 0)
    if kind in ("number", "time"):
        return np.asarray(np.isnan(values))
    if kind == "vector":
        return np.array([np.isnan(cell[0]) and np.isnan(cell).all() for cell in values], bool)
    return np.array([len(cell) == 0 for cell in values], bool)


def _blanked(values: Array, chosen: Array, kind: Kind) -> Array:
    blank: Any = 0 if kind == "category" else np.nan
    if kind in ("list", "text", "vector"):
        blank = np.empty((), object)  # so that NumPy takes the array for one cell
        blank[()] = np.full_like(values[0], np.nan) if kind == "vector" else np.zeros(0, np.int64)
    return np.where(chosen, blank, values)
