"""The weights of a ranked log's rows: each one's chance of being seen, and what it earned."""

import numpy as np

from frozen.contracts import SEEN, SHOWN, WORTH, Array, Columns
from frozen.data.dataset import ripeness
from frozen.data.spec.columns import POSITION, PROPENSITY, VALUE
from frozen.records.manifest import Manifest
from frozen.records.ranking import Ranking
from frozen.scoring.curve import seen_at, step_of
from frozen.scoring.weighted import Slots

LARGEST_WEIGHT = 50
"""Inverse-propensity weights are clipped at this multiple of the best placed row's."""
CAPPED_SHARE, CAPPED_ROWS, MOST_CUT = 0.01, 3, 0.1


def slots(ranking: Ranking, rows: Columns) -> Slots:
    """Return where each row was shown, and its chance of being seen there."""
    position = rows[POSITION] if ranking.knows_slots else None
    if ranking.least_propensity is not None:
        return Slots(np.maximum(rows[PROPENSITY], ranking.least_propensity), position)
    curve = ranking.curve
    if curve is None:
        return Slots(np.ones(len(rows["label"])))
    seen = np.maximum(seen_at(curve, rows[POSITION]), 1 / LARGEST_WEIGHT)
    return Slots(seen, position, step_of(curve, rows[POSITION]), np.array(curve.covariance))


def capped_amounts(ranking: Ranking, rows: Columns) -> Array:
    """Return what each row earned, for verdicts. Values are capped, so that no one sale decides one."""
    worth = np.minimum(rows[VALUE], ranking.value_cap) if ranking.value_cap else 1.0
    return np.asarray(rows["label"] * worth)


def real_amounts(ranking: Ranking, rows: Columns, guardrail: str | None) -> Array:
    """Return what each row earned in full, or what it had of a guardrail. Lifts are about these."""
    if guardrail:
        return rows[ranking.guardrails[guardrail].column]
    return np.asarray(rows["label"] * (rows[VALUE] if ranking.value_cap else 1.0))


def weighed_by(manifest: Manifest) -> list[str]:
    """Return the frozen columns that `for_blocks` needs, or none if all rows count alike."""
    ranking, has_late_label = manifest.ranking, manifest.feedback.get("label") == "at"
    if not (has_late_label or (ranking and (ranking.has_position or ranking.is_weighted))):
        return []
    names = ["label", *(ranking.logged if ranking else [])]
    return [*names, *ripeness.needs(manifest.late, names)]


def for_blocks(manifest: Manifest, window: str, logged: Columns, end: int) -> Columns:
    """Return history's two extra columns. Nothing that arrived from `end` on has a part in them."""
    history = ripeness.as_known(logged, manifest.late, end)
    usual = ripeness.delays(history, end) if SHOWN in history else {}
    history = ripeness.ripened(history, manifest.late, end, usual)

    ones = np.ones(len(history["label"]))
    found = (
        _seen_and_worth(manifest.ranking, window, history) if manifest.ranking else {SEEN: ones, WORTH: ones}
    )
    if ripeness.LABEL_STAMP in usual:
        found[SEEN] = found[SEEN] * ripeness.ripeness(usual[ripeness.LABEL_STAMP], end - history[SHOWN])
    return found


def _seen_and_worth(ranking: Ranking, window: str, history: Columns) -> Columns:
    is_positive, curve = history["label"] == 1, ranking.training_curves.get(window)
    seen, worth = np.ones(len(is_positive)), np.ones(len(is_positive))
    if curve:
        seen = seen_at(curve, history[POSITION])
    elif PROPENSITY in history and window not in ranking.training_curves:
        seen = history[PROPENSITY] / history[PROPENSITY].max()
    if VALUE in history and history[VALUE][is_positive].any():
        worth = np.minimum(history[VALUE], cap(history[VALUE][is_positive])) * is_positive
        worth /= worth[is_positive].mean()

    # Uneven worths are noisier than labels, so all rows together count as less evidence.
    evidence = 1 / np.mean(worth[is_positive] ** 2) if is_positive.any() else 1
    return {SEEN: evidence * np.maximum(seen, 1 / LARGEST_WEIGHT), WORTH: evidence * worth}


def cap(amounts: Array) -> float:
    """Return the cap on amounts: what one in a hundred of those that are not 0 exceed, and at least a few.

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
