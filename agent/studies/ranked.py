"""Simulate a log that a production ranker ordered, with the true lift of another order.

The lift study and the tests share this simulator. The `simulated-shop` preset has its own, because published
runs are verified against its bytes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from frozen.contracts import Array, Columns
from frozen.data.spec.columns import POSITION, SHUFFLED, VALUE

USERS, SHOWN = 2000, 8
PLACE = np.arange(SHOWN)
CURVES = {
    "power law": (1.0 + PLACE) ** -0.8,
    "gentle": 1 - 0.06 * PLACE,
    "a fold after three": np.where(PLACE < 3, 1, 0.3),
    "rises at the end": np.array([1, 0.7, 0.45, 0.3, 0.25, 0.3, 0.45, 0.65]),
}
TEST_SHARE = 0.25
Examination = Callable[[Array], Array]
"""Given each row's chance of a click once seen, as (lists, positions), return its chance of being seen."""


def by_position(curve: Array) -> Examination:
    """Return the position-based model, in which a row's position alone decides whether it is seen."""
    return lambda chance: np.broadcast_to(curve, chance.shape)


@dataclass(frozen=True)
class ShopSettings:
    examination: Examination
    shuffled_share: float
    error: float
    """The size of the incumbent's error in each row's appeal, of which a part is fixed for the item."""
    lists: int = 16_000
    items: int = 300
    retrieved: int = 20
    """How many items production scores for a list. It shows the best `shown` of them."""
    shown: int = SHOWN
    mean_appeal: float = -2.6
    """The average logit of a click on a row that is seen."""
    shuffled_rows: int = SHOWN
    """How many rows from the top a shuffle moves."""
    reranking: float = 0
    """How much a second ranker, whose score is not logged, adds of each row's true appeal."""
    expensive_items: int = 0
    """So many items are worth 200 times the others and sell rarely, and production knows their price."""


@dataclass(frozen=True)
class Shop:
    rows: Columns
    """The frozen columns, plus `is_test`, the true logit `appeal`, and a `challenger` that estimates it."""
    true_lift: float
    """The challenger's lift over production's own order, on the test lists."""


def simulate(rng: np.random.Generator, settings: ShopSettings) -> Shop:
    """Return a shop's log. Until the end, each array has a row for each list."""
    lists = np.arange(settings.lists)[:, None]
    user = rng.integers(USERS, size=lists.shape)
    by_chance = rng.random((settings.lists, settings.items)).argpartition(settings.retrieved, axis=1)
    retrieved = by_chance[:, : settings.retrieved]
    price = np.where(retrieved < settings.expensive_items, 200.0, 1)

    user_effect = rng.normal(settings.mean_appeal, 0.5, USERS)[user]
    item_effect = rng.normal(0, 0.5, settings.items)[retrieved]
    appeal = user_effect + item_effect + rng.normal(0, 0.7, retrieved.shape) - 0.8 * np.log(price)

    # Production ranks by its estimate of what a row will earn, and shuffles some lists.
    error = 0.6 * rng.normal(size=settings.items)[retrieved] + 0.8 * rng.normal(size=retrieved.shape)
    score = appeal + np.log(price) + settings.error * error
    production = score + settings.reranking * appeal
    order = np.argsort(-production, axis=1)[:, : settings.shown]
    shuffled = rng.random(lists.shape) < settings.shuffled_share
    top = order[:, : settings.shuffled_rows]
    top[:] = np.where(shuffled, rng.permuted(top, axis=1), top)
    item, appeal, price = retrieved[lists, order], appeal[lists, order], price[lists, order]

    is_liked = rng.random(item.shape) < expit(appeal)
    is_seen = rng.random(item.shape) < settings.examination(is_liked.astype(float))
    challenger = appeal + rng.uniform(0.2, 1.8) * rng.normal(size=appeal.shape)
    is_test = lists >= (1 - TEST_SHARE) * settings.lists

    def expected_value(scores: Array) -> float:
        reordered = np.argsort(-scores, axis=1)
        chance = expit(appeal[lists, reordered])
        return float((is_test * chance * settings.examination(chance) * price[lists, reordered]).sum())

    columns = {
        "user": user,
        "group": lists,
        "item": item,
        "label": (is_liked & is_seen).astype(np.int8),
        POSITION: np.arange(settings.shown) + 1,
        SHUFFLED: shuffled.astype(np.int8),
        "incumbent": score[lists, order],
        "is_test": is_test,
        "appeal": appeal,
        "challenger": challenger,
    }
    if settings.expensive_items:
        columns[VALUE] = price
    rows = {name: np.broadcast_to(values, item.shape).ravel() for name, values in columns.items()}
    return Shop(rows, expected_value(challenger) / expected_value(production[lists, order]) - 1)
