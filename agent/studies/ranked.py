"""Simulated logs that a production ranker ordered, with the truth about any other order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from frozen.contracts import Array, Columns
from frozen.data.spec.columns import POSITION, SHUFFLED, VALUE

USERS, ITEMS, POOL, SHOWN = 2000, 300, 20, 8
PLACE = np.arange(SHOWN)
CURVES = {
    "power law": (1.0 + PLACE) ** -0.8,
    "gentle": 1 - 0.06 * PLACE,
    "a fold after three": np.where(PLACE < 3, 1, 0.3),
    "rises at the end": np.array([1, 0.7, 0.45, 0.3, 0.25, 0.3, 0.45, 0.65]),
}
TEST_SHARE = 0.25
Looking = Callable[[Array], Array]
"""From the chances of all the rows as they stand in their lists, to each one's chance of being seen."""


def by_position(curve: Array) -> Looking:
    return lambda chance: np.broadcast_to(curve, chance.shape)


@dataclass(frozen=True)
class Setting:
    looking: Looking
    shuffled_share: float
    error: float
    """The size of the incumbent's error in each row's appeal, of which a part is fixed for the item."""
    lists: int = 16_000
    shuffled_rows: int = SHOWN
    """How many rows from the top a shuffle moves."""
    reranking: float = 0
    """How much a second ranker, whose score is not logged, adds of each row's true appeal."""
    dear_items: int = 0
    """So many items are worth 200 times the others and sell rarely, and production knows their price."""


@dataclass(frozen=True)
class Shop:
    rows: Columns
    """As a freeze would give them, with `is_test` and a `challenger`, which sees appeal through an error."""
    true_lift: float
    """Of the challenger over production's own order, on the test lists."""


def simulate(rng: np.random.Generator, setting: Setting) -> Shop:
    lists = np.arange(setting.lists)[:, None]
    user = rng.integers(USERS, size=lists.shape)
    pool = rng.random((setting.lists, ITEMS)).argpartition(POOL, axis=1)[:, :POOL]
    price = np.where(pool < setting.dear_items, 200.0, 1)
    appeal = (
        rng.normal(-2.6, 0.5, USERS)[user] + rng.normal(0, 0.5, ITEMS)[pool] + rng.normal(0, 0.7, pool.shape)
    )
    error = 0.6 * rng.normal(size=ITEMS)[pool] + 0.8 * rng.normal(size=pool.shape)
    appeal -= 0.8 * np.log(price)
    score = appeal + np.log(price) + setting.error * error
    production = score + setting.reranking * appeal

    order = np.argsort(-production, axis=1)[:, :SHOWN]
    shuffled, top = rng.random(lists.shape) < setting.shuffled_share, slice(setting.shuffled_rows)
    order[:, top] = np.where(shuffled, rng.permuted(order[:, top], axis=1), order[:, top])
    item, appeal, price = pool[lists, order], appeal[lists, order], price[lists, order]

    is_liked = rng.random(item.shape) < expit(appeal)
    label = is_liked & (rng.random(item.shape) < setting.looking(is_liked.astype(float)))
    challenger = appeal + rng.uniform(0.2, 1.8) * rng.normal(size=appeal.shape)
    is_test = lists >= (1 - TEST_SHARE) * setting.lists

    def earned(by: Array) -> float:
        moved = np.argsort(-by, axis=1)
        chance = expit(appeal[lists, moved])
        return float((is_test * chance * setting.looking(chance) * price[lists, moved]).sum())

    columns = {"user": user, "group": lists, "item": item, "label": label.astype(np.int8), "is_test": is_test}
    columns |= {POSITION: PLACE + 1, SHUFFLED: shuffled.astype(np.int8)}
    columns |= {"incumbent": score[lists, order], "challenger": challenger}
    columns |= {VALUE: price} if setting.dear_items else {}
    rows = {name: np.broadcast_to(each, item.shape).ravel() for name, each in columns.items()}
    return Shop(rows, earned(challenger) / earned(production[lists, order]) - 1)
