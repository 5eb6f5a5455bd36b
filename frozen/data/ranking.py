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
CAPPED_SHARE, CAPPED_ROWS = 0.01, 3


def guardrail_column(number: int) -> str:
    return f"_guardrail{number}"


def is_outcome(column: str) -> bool:
    return column in ("label", VALUE) or column.startswith("_guardrail")


class Guardrail(BaseModel):
    direction: Literal["up", "down"]
    column: str
    cap: float


class Ranking(BaseModel):
    earns: str
    """The header of the value, or else of the label."""
    has_position: bool
    curve: Curve | None = None
    """From all development rows, for the judge."""
    training_curves: dict[str, Curve | None] = {}
    """By window, each from that window's history alone, for the blocks."""
    least_propensity: float | None = None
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

    def columns(self) -> list[str]:
        """The frozen columns that the methods below read."""
        has = {POSITION: self.has_position, PROPENSITY: self.least_propensity, VALUE: self.value_cap}
        return [name for name in has if has[name]] + [each.column for each in self.guardrails.values()]

    def slots(self, rows: Columns) -> Slots:
        position = rows[POSITION] if self.knows_slots else None
        if self.least_propensity is not None:
            return Slots(np.maximum(rows[PROPENSITY], self.least_propensity), position)
        if self.curve is None:
            return Slots(np.ones(len(rows["label"])))
        seen = np.maximum(self.curve.seen(rows[POSITION]), 1 / LARGEST_WEIGHT)
        return Slots(seen, position, self.curve.step_of(rows[POSITION]), np.array(self.curve.covariance))

    def amounts(self, rows: Columns, guardrail: str | None = None) -> Array:
        """What each row earned. Large amounts are capped, so that no one order decides anything."""
        if guardrail:
            column, limit = self.guardrails[guardrail].column, self.guardrails[guardrail].cap
            return np.asarray(np.clip(rows[column], -limit, limit))
        return np.asarray(
            rows["label"] * (np.minimum(rows[VALUE], self.value_cap) if self.value_cap else 1.0)
        )

    def for_blocks(self, window: str, history: Columns) -> Columns:
        """History's two extra columns. No outcome from outside that history has a part in them."""
        is_positive, curve = history["label"] == 1, self.training_curves.get(window)
        seen, worth = np.ones(len(is_positive)), np.ones(len(is_positive))
        if PROPENSITY in history:
            seen = history[PROPENSITY] / history[PROPENSITY].max()
        elif curve:
            seen = curve.seen(history[POSITION])

        if VALUE in history and history[VALUE][is_positive].any():
            worth = np.minimum(history[VALUE], cap(history[VALUE][is_positive])) * is_positive
            worth /= worth[is_positive].mean()

        # Uneven worths are noisier than labels, so all rows together count as less evidence.
        evidence = 1 / np.mean(worth[is_positive] ** 2) if is_positive.any() else 1
        return {SEEN: evidence * np.maximum(seen, 1 / LARGEST_WEIGHT), WORTH: evidence * worth}


def cap(amounts: Array) -> float:
    """The size that only one in a hundred of the amounts that are not 0 exceeds, and at least a few do."""
    sizes = np.sort(np.abs(amounts[amounts != 0]))[::-1]
    above = min(max(int(CAPPED_SHARE * len(sizes)), CAPPED_ROWS), len(sizes) // 2)
    return float(sizes[above]) if len(sizes) else 1.0
