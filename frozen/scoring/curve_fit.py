"""Estimating the position curve from rows that were shown in lists.

A row's rate of positives is taken to be its position's chance of being seen, times what the row is
worth once seen. That is a Poisson regression, with one weight for each position and so no shape.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from frozen.contracts import Array, Columns
from frozen.records.ranking import CurveStep, FittedCurve, Method
from frozen.scoring.checks.order import is_random, score_sets_the_order
from frozen.scoring.curve import step_of
from frozen.scoring.periods import periods
from frozen.scoring.slates import ShownLists, take
from frozen.scoring.weighted import Slots

LEAST_POSITIVES, MOST_STEPS = 8, 60
"""Neighbouring positions share a step of the curve until it has so many positives, or such a share of all."""
SHUFFLED_POSITIVES = 10
"""The positives that shuffled lists need for each of the top ten positions. With fewer, others say more."""
WIDEST_ERROR = 0.6
"""The standard error of a typical step's logarithm, beyond which position cannot be told from relevance."""
MAX_ROWS = 300_000
SCORE_KNOTS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
CHANCE_OF_ERROR, LEAST_GAP = 0.002, 0.1
"""Two curves differ if chance explains it so rarely, and their logs are typically so far apart."""


def estimate(shown: ShownLists, *, for_training: bool = False) -> FittedCurve | None:
    """Return the position curve, from `group`, `item`, `position`, `label` and any `shuffled` or `incumbent`.

    Shuffled lists need the fewest assumptions, so claims rest on them if their order proves to be random.
    Training needs precision more, and takes all lists if it has the incumbent's score.
    """
    rows, from_shuffled = dict(shown.rows), None
    if is_random(shown):
        shuffled = take(rows, rows["shuffled"] == 1)
        top = min(len(np.unique(rows["position"])), 10)
        if shuffled["label"].sum() >= SHUFFLED_POSITIVES * top:
            from_shuffled = _fit(shuffled, "shuffled lists")
    if "incumbent" not in rows:
        return from_shuffled or _fit(rows, "same items")
    if from_shuffled and not (for_training and score_sets_the_order(shown)):
        return from_shuffled

    rows["period"] = periods(shown)[shown.index]
    return _fit(rows, "same items, given the incumbent's score") or from_shuffled


def contradicts(curve: FittedCurve, position: Array, slots: Slots) -> bool:
    """Return whether the curve differs from the chances in `slots`, by much and beyond their errors."""
    step, steps = step_of(curve, position), len(curve.steps)
    rows_in_step = np.bincount(step, minlength=steps)
    assumed = np.log(np.bincount(step, slots.seen, steps) / rows_in_step)
    gap = np.log([max(each.seen, 1e-5) for each in curve.steps]) - assumed

    covariance = np.array(curve.covariance)
    if slots.step is not None and slots.covariance is not None:
        overlap = np.zeros((steps, len(slots.covariance)))
        np.add.at(overlap, (step, slots.step), 1 / rows_in_step[step])
        covariance += overlap @ slots.covariance @ overlap.T

    # Only ratios of chances matter, so each step is taken against the first.
    against_first = np.eye(steps)[1:] - np.eye(steps)[0]
    contrast = against_first @ gap
    wald = contrast @ np.linalg.solve(against_first @ covariance @ against_first.T, contrast)
    return bool(special.chdtrc(steps - 1, wald) < CHANCE_OF_ERROR and gap.std() > LEAST_GAP)


def _fit(rows: Columns, method: Method) -> FittedCurve | None:
    keys = ["group"] if method == "shuffled lists" else ["group", "item"]
    rows = _informative(rows, keys)
    firsts, lasts = _steps(rows["position"], rows["label"])
    if len(firsts) < 2:
        return None

    step = np.searchsorted(firsts, rows["position"], side="right") - 1
    design = (step[:, None] == np.arange(1, len(firsts))).astype(float)
    if "period" in rows:
        design = np.column_stack([design, *_splines(rows["incumbent"], rows["period"])])
    weights, covariance = _poisson(rows["label"], design, [_membership(rows[key]) for key in keys])

    logs = np.append(0, weights[: len(firsts) - 1])
    covariance = np.pad(covariance[: len(firsts) - 1, : len(firsts) - 1], (1, 0))
    errors = np.sqrt(np.diag(covariance))
    if not np.median(errors[1:]) < WIDEST_ERROR or not errors.max() < 3 * WIDEST_ERROR:
        return None

    bounds = np.exp([logs, logs - 1.96 * errors, logs + 1.96 * errors]).round(5).T
    steps = [
        CurveStep(first=first, last=last, seen=seen, low=low, high=high)
        for first, last, (seen, low, high) in zip(firsts, lasts, bounds, strict=True)
    ]
    return FittedCurve(method=method, steps=steps, covariance=covariance.tolist())


def _informative(rows: Columns, keys: list[str]) -> Columns:
    """Return the rows whose list and item have a positive. No others say where positives fall."""
    for key in keys:
        rows = take(rows, np.isin(rows[key], rows[key][rows["label"] == 1]))
    if len(rows["label"]) <= MAX_ROWS:
        return rows
    # Lists are hashes, so the lowest are a fair draw.
    return _informative(take(rows, rows["group"] < np.sort(rows["group"])[MAX_ROWS]), keys)


def _steps(position: Array, label: Array) -> tuple[list[int], list[int]]:
    """Return the first and the last position of each step."""
    distinct, index = np.unique(position, return_inverse=True)
    needed = max(LEAST_POSITIVES, label.sum() / MOST_STEPS / 3)
    firsts: list[int] = []
    gathered = needed
    for place, positives in zip(distinct.tolist(), np.bincount(index, label), strict=True):
        if gathered >= needed and len(firsts) < MOST_STEPS:
            firsts.append(place)
            gathered = 0
        gathered += positives
    if gathered < needed:
        firsts.pop()
    return firsts, [*(first - 1 for first in firsts[1:]), int(distinct.max(initial=0))]


def _splines(score: Array, period: Array) -> Iterator[Array]:
    """Yield a linear spline basis with knots at the score's quantiles, apart for each period."""
    for is_in in (period == each for each in np.unique(period)):
        knots = np.unique(np.quantile(score[is_in], SCORE_KNOTS))
        yield from (np.interp(score, knots, unit) * is_in for unit in np.eye(len(knots))[1:])


def _poisson(label: Array, design: Array, levels: list[sparse.csr_array]) -> tuple[Array, Array]:
    """Fit a Poisson regression with a level for each list or item. Return its weights and covariance."""
    weights, rate = np.zeros(design.shape[1]), np.ones(len(label))
    within = design.copy()
    sweeps = 8 if len(levels) > 1 else 1
    for _ in range(30):
        # The levels are fitted by scaling, and then projected out of the design, each in turn.
        for members in levels * sweeps:
            rate *= members.T @ (members @ label / (members @ rate))
            totals = members @ (rate[:, None] * within)
            within -= members.T @ (totals / (members @ rate)[:, None])

        covariance = np.linalg.inv((within.T * rate) @ within + 0.01 * np.eye(len(weights)))
        change = covariance @ (within.T @ (label - rate) - 0.01 * weights)
        change /= max(1, np.abs(change).max())
        weights += change
        rate = np.maximum(rate * np.exp(within @ change), 1e-12)
        if np.abs(change).max() < 1e-3:
            break
    return weights, covariance


def _membership(key: Array) -> sparse.csr_array:
    index = np.unique(key, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(key)), (index, np.arange(len(key)))))
