"""The lift study's shop as a log. What production overlooks shows as a discount, which earns less."""

import numpy as np
import pandas as pd
from scipy.special import expit

from agent.studies import ranked
from frozen.data.spec.columns import POSITION, SHUFFLED
from tests.known_logs import DAY

SEEN = np.array([1, 0.6, 0.4, 0.25, 0.2, 0.35])
HEADERS = {
    "group": "request",
    "user": "user_id",
    "item": "item_id",
    POSITION: "slot",
    SHUFFLED: "is_random",
    "incumbent": "production",
    "label": "clicked",
}
KEYS = {
    "group": "request",
    "incumbent": "production",
    "position": "slot",
    "shuffled": "is_random",
    "context": {"discount": "number"},
}


def ranked_log(lists=4000, shuffled=0.15, seed=0):
    """Return the log, and each row's chance of a click once it is seen."""
    rng = np.random.default_rng(seed)
    size = {"lists": lists, "items": 60, "retrieved": len(SEEN), "shown": len(SEEN)}
    settings = ranked.ShopSettings(ranked.by_position(SEEN), shuffled, error=1.2, mean_appeal=-1.3, **size)
    rows = pd.DataFrame(ranked.simulate(rng, settings).rows)

    request_time = 1_709_251_200 + np.sort(rng.integers(12 * DAY - 9, size=lists))
    rows["incumbent"] /= 3  # calibrated, so that what it overlooks is independent of it
    discount = 0.25 * pd.qcut(rows["appeal"] - rows["incumbent"], 3, labels=False)
    log = rows[list(HEADERS)].rename(columns=HEADERS)
    log = log.assign(
        shown_at=request_time[log["request"]] + log["slot"] - 1,
        discount=discount,
        margin=log["clicked"] * (100 - 190 * discount),
        seen=SEEN[log["slot"] - 1],
    )
    return log, expit(rows["appeal"])


def true_lift(rows, chance, scores):
    def earned(by):
        place = by.groupby(rows["request"]).rank(ascending=False, method="first").astype(int) - 1
        return (chance[rows.index] * SEEN[place]).sum()

    return earned(pd.Series(np.asarray(scores), rows.index)) / earned(rows["production"]) - 1
