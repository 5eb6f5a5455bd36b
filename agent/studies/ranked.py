"""Simulated logs that a production ranker ordered, with the truth about any other order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from frozen.contracts import Array, Columns

USERS, ITEMS, POOL, SHOWN = 2000, 300, 20, 8
PLACE = np.arange(SHOWN)
CURVES = {
    "power law": (1.0 + PLACE) ** -0.8,
    "gentle": 1 - 0.06 * PLACE,
    "a fold after three": np.where(PLACE < 3, 1, 0.3),
    "rises at the end": np.array([1, 0.7, 0.45, 0.3, 0.25, 0.3, 0.45, 0.65]),
}
Looking = Callable[[Array], Array]
"""From the chances of the rows as they stand in their lists, to each one's chance of being seen."""


def by_position(curve: Array) -> Looking:
    return lambda chance: np.broadcast_to(curve, chance.shape)


def until_a_click(chance: Array) -> Array:
    """Users read from the top, tire a little with each row, and leave after a click."""
    goes_on = np.cumprod(0.9 * (1 - chance), axis=1)
    return np.column_stack([np.ones(len(chance)), goes_on[:, :-1]])


@dataclass(frozen=True)
class Shop:
    """Each array has a row for each list, in the order shown."""

    user: Array
    item: Array
    appeal: Array
    incumbent: Array
    shuffled: Array
    label: Array
    looking: Looking

    def rows(self, lists: slice) -> Columns:
        position = np.broadcast_to(PLACE + 1, self.item.shape)
        group = np.broadcast_to(np.arange(len(self.item))[:, None], self.item.shape)
        columns = {"user": self.user, "group": group, "item": self.item, "position": position}
        columns |= {"shuffled": self.shuffled, "incumbent": self.incumbent, "label": self.label}
        return {name: np.broadcast_to(each, self.item.shape)[lists].ravel() for name, each in columns.items()}

    def true_lift(self, scores: Array, lists: slice) -> float:
        def earned(by: Array) -> float:
            chance = expit(np.take_along_axis(self.appeal, np.argsort(-by, axis=1), axis=1))[lists]
            return float((chance * self.looking(chance)).sum())

        return earned(scores) / earned(self.incumbent) - 1


def simulate(
    rng: np.random.Generator, lists: int, looking: Looking, shuffled_share: float, error: float
) -> Shop:
    """The incumbent sees each row's appeal through an `error`, of which a part is fixed for the item."""
    user = rng.integers(USERS, size=(lists, 1))
    pool = rng.random((lists, ITEMS)).argpartition(POOL, axis=1)[:, :POOL]
    appeal = (
        rng.normal(-2.6, 0.5, USERS)[user] + rng.normal(0, 0.5, ITEMS)[pool] + rng.normal(0, 0.7, pool.shape)
    )
    score = appeal + error * (0.6 * rng.normal(size=ITEMS)[pool] + 0.8 * rng.normal(size=pool.shape))

    rows = np.arange(lists)[:, None]
    order = np.argsort(-score, axis=1)[:, :SHOWN]
    shuffled = rng.random((lists, 1)) < shuffled_share
    order = np.where(shuffled, rng.permuted(order, axis=1), order)
    item, appeal, score = pool[rows, order], appeal[rows, order], score[rows, order]

    is_liked = rng.random(item.shape) < expit(appeal)
    label = is_liked & (rng.random(item.shape) < looking(is_liked.astype(float)))
    return Shop(user, item, appeal, score, shuffled, label.astype(np.int8), looking)
