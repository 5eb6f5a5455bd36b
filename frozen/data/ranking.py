"""What a spec says of where rows were shown and what they are worth, once it has been measured on the log."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from frozen.contracts import SEEN, WORTH, Array, Columns
from frozen.scoring.curve import Curve
from frozen.scoring.weighted import Slots

POSITION, SHUFFLED, PROPENSITY, VALUE = "_position", "_shuffled", "_propensity", "_value"
"""Columns of the frozen rows. Blocks never get them."""
LARGEST_WEIGHT = 50
"""No row counts as seen less than the best placed one over this."""
CAPPED_SHARE, CAPPED_ROWS, MOST_CUT = 0.01, 3, 0.1


def guardrail_column(number: int) -> str:
    return f"_guardrail{number}"


def is_outcome(column: str) -> bool:
    return column in ("label", VALUE) or column.startswith("_guardrail")


class Guardrail(BaseModel):
    direction: Literal["up", "down"]
    column: str


class Ranking(BaseModel):
    earns: str
    """The header of the value, or else of the label."""
    has_position: bool
    logged: list[str] = []
    """Which of the columns above the frozen rows have."""
    curve: Curve | None = None
    """From all development rows, for the judge."""
    training_curves: dict[str, Curve | None] = {}
    """By window, each from its own history, for the blocks. A window that is absent uses the propensity."""
    least_propensity: float | None = None
    """Set only if the logged propensity is the chance of being seen."""
    has_empty_lists: bool = True
    """False if the lists with no positive were left out, so that the rate of positives is unknown."""
    effective_share: float = 1
    """The effective sample size of the development rows under their weights, as a share of their number."""
    effective_rows: int
    value_cap: float | None = None
    guardrails: dict[str, Guardrail] = {}

    @property
    def knows_slots(self) -> bool:
        """Whether the log says what another order would have earned."""
        return self.has_position and (self.curve is not None or self.least_propensity is not None)

    @property
    def is_weighted(self) -> bool:
        return any(each is not None for each in (self.curve, self.least_propensity, self.value_cap))

    def slots(self, rows: Columns) -> Slots:
        position = rows[POSITION] if self.knows_slots else None
        if self.least_propensity is not None:
            return Slots(np.maximum(rows[PROPENSITY], self.least_propensity), position)
        if self.curve is None:
            return Slots(np.ones(len(rows["label"])))
        seen = np.maximum(self.curve.seen(rows[POSITION]), 1 / LARGEST_WEIGHT)
        return Slots(seen, position, self.curve.step_of(rows[POSITION]), np.array(self.curve.covariance))

    def amounts(self, rows: Columns) -> Array:
        """What each row earned, for verdicts. Large values are capped, so that no one order decides one."""
        worth = np.minimum(rows[VALUE], self.value_cap) if self.value_cap else 1.0
        return np.asarray(rows["label"] * worth)

    def real_amounts(self, rows: Columns, guardrail: str | None) -> Array:
        """What each row earned in full, or what it had of a guardrail. Lifts are about these."""
        if guardrail:
            return rows[self.guardrails[guardrail].column]
        return np.asarray(rows["label"] * (rows[VALUE] if self.value_cap else 1.0))

    def for_blocks(self, window: str, history: Columns) -> Columns:
        """History's two extra columns. No outcome from outside that history has a part in them."""
        is_positive, curve = history["label"] == 1, self.training_curves.get(window)
        seen, worth = np.ones(len(is_positive)), np.ones(len(is_positive))
        if curve:
            seen = curve.seen(history[POSITION])
        elif PROPENSITY in history and window not in self.training_curves:
            seen = history[PROPENSITY] / history[PROPENSITY].max()

        if VALUE in history and history[VALUE][is_positive].any():
            worth = np.minimum(history[VALUE], cap(history[VALUE][is_positive])) * is_positive
            worth /= worth[is_positive].mean()

        # Uneven worths are noisier than labels, so all rows together count as less evidence.
        evidence = 1 / np.mean(worth[is_positive] ** 2) if is_positive.any() else 1
        return {SEEN: evidence * np.maximum(seen, 1 / LARGEST_WEIGHT), WORTH: evidence * worth}


def cap(amounts: Array) -> float:
    """The size that one in a hundred of the amounts that are not 0 exceeds, and at least a few do.

    It is higher if that would cut much of the total, since rare large sales are then the business itself.
    """
    sizes = np.sort(np.abs(amounts[amounts != 0]))[::-1]
    if not len(sizes):
        return 1.0
    outliers = min(CAPPED_ROWS, len(sizes) // 2)
    sizes = np.minimum(sizes, sizes[outliers])

    cut_off = np.cumsum(sizes) - sizes * np.arange(1, len(sizes) + 1)
    may_go = np.searchsorted(cut_off, MOST_CUT * sizes.sum(), side="right") - 1
    return float(sizes[min(int(CAPPED_SHARE * len(sizes)), may_go)])
