"""A simulated shop whose lists production ranked. It overlooks discounts, which sell but earn less."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.known_logs import DAY

SEEN = np.array([1, 0.6, 0.4, 0.25, 0.2, 0.35])
KEYS = {
    "group": "request",
    "incumbent": "production",
    "position": "slot",
    "shuffled": "is_random",
    "context": {"discount": "number"},
}


def ranked_log(lists=4000, shuffled=0.15, seed=0):
    """The log, and each row's chance of a click once it is seen."""
    rng, shape = np.random.default_rng(seed), (lists, len(SEEN))
    item = rng.random((lists, 60)).argsort(axis=1)[:, : len(SEEN)]
    known = rng.normal(0, 0.4, 60)[item] + rng.normal(0, 0.3, shape)
    discount = rng.choice([0, 0.25, 0.5], shape)
    chance = expit(known + 3.5 * discount - 2.2)

    production = known + rng.normal(0, 0.3, shape)
    is_random = rng.random((lists, 1)) < shuffled
    slot = np.where(is_random, rng.random(shape), -production).argsort(axis=1).argsort(axis=1)
    clicked = rng.random(shape) < chance * SEEN[slot]

    columns = {
        "request": np.arange(lists)[:, None],
        "user_id": rng.integers(1500, size=(lists, 1)),
        "item_id": item,
        "shown_at": 1_709_251_200 + np.sort(rng.integers(12 * DAY - 9, size=(lists, 1)), axis=0) + slot,
        "slot": slot + 1,
        "is_random": is_random.astype(int),
        "production": production,
        "discount": discount,
        "clicked": clicked.astype(int),
        "margin": clicked * (100 - 190 * discount),
        "seen": SEEN[slot],
        "chance": chance,
    }
    log = pd.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})
    log = log.sort_values(["request", "slot"], ignore_index=True)
    return log.drop(columns="chance"), log["chance"]


def true_lift(rows, chance, scores):
    def earned(by):
        place = by.groupby(rows["request"]).rank(ascending=False, method="first").astype(int) - 1
        return (chance[rows.index] * SEEN[place]).sum()

    return earned(pd.Series(np.asarray(scores), rows.index)) / earned(rows["production"]) - 1
