"""Simulated logs that have fooled the judge. Each gives a log and the keys that its spec adds."""

import numpy as np
import pandas as pd

from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from tests.candidates import shop_log, write_shop

DAY = 86_400


def frozen(folder, log, keys):
    freeze(load_spec(write_shop(folder, log, **keys)), folder / "frozen")
    return Dataset(folder / "frozen")


def visits():
    """The shop's sessions with an id for each, and pauses that say nothing."""
    log = shop_log().drop(columns="dwell")
    log["visit"] = log["user_id"] + "/" + (log["shown_at"] // DAY).astype(str)
    by_visit = log.groupby("visit")
    return log.assign(shown_at=by_visit["shown_at"].transform("min") + 17 * by_visit.cumcount())


def noise(log, rate=0.3):
    return log.assign(clicked=(np.random.default_rng(1).random(len(log)) < rate).astype(int))


def strong_column():
    """An honest distance decides nearly everything."""
    log, rng = visits(), np.random.default_rng(2)
    log["distance"] = rng.exponential(4, len(log)).round(1)
    log["clicked"] = (rng.logistic(size=len(log)) < 5 - 1.5 * log["distance"]).astype(int)
    return log, {"context": {"shelf": "category", "distance": "number"}}


def declared_outcome():
    """Time on the page, measured badly, is declared as known beforehand."""
    log = visits()
    log["seconds"] = np.exp(log["clicked"] + np.random.default_rng(3).normal(size=len(log))).round(2)
    return log, {"context": {"shelf": "category", "seconds": "number"}}


def coarse_clock(tick=DAY):
    """Labels are noise, but a clicked item is soon shown again, and the clock is rounded down."""
    log = noise(visits(), 0.25)
    log["item_id"] = np.random.default_rng(4).integers(300, size=len(log))
    again = noise(log[log["clicked"] == 1].sample(frac=0.8, random_state=0), 0.25)
    log = pd.concat([log, again], ignore_index=True)
    return log.assign(shown_at=log["shown_at"] // tick * tick), {"duplicates": "keep"}


def stamped_at_click():
    """Labels are noise, but half of the clicked rows have the click's time."""
    log = noise(visits())
    is_late = log["clicked"] * (log.index % 2)
    log["shown_at"] = log.groupby("visit")["shown_at"].transform("min") + 4 * is_late
    return log, {"group": "visit", "duplicates": "keep"}


def one_user():
    return visits().assign(user_id="guest"), {"group": "visit"}


def coin_tosses(lists=700, size=5):
    """Requests over twelve days whose labels are noise. No user gets an item twice in a minute."""
    rng = np.random.default_rng(5)
    shown_at = 1_709_251_200 + 1 + np.arange(lists) * (12 * DAY // lists)
    requests = {"visit": np.arange(lists), "user_id": rng.integers(150, size=lists), "shown_at": shown_at}
    log = pd.DataFrame({name: values.repeat(size) for name, values in requests.items()})
    log["item_id"] = rng.random((lists, 60)).argsort(axis=1)[:, :size].ravel()
    return noise(log.assign(shelf=rng.integers(3, size=len(log))))


def played(longest_minutes=60, users=150):
    """Evenings of eight plays from 21:00, each stamped when it ended. Labels are noise."""
    rng = np.random.default_rng(6)
    user, day = (each.ravel().repeat(8) for each in np.meshgrid(np.arange(users), np.arange(0, 12, 3)))
    day = day + user % 2
    log = noise(pd.DataFrame({"user_id": user, "item_id": rng.integers(60, size=len(user)), "shelf": 0}))
    seconds = np.where(log["clicked"], rng.integers(600, 60 * longest_minutes, len(log)), 20)
    log["shown_at"] = 1_709_251_200 + DAY * day + 21 * 3600 + seconds.reshape(-1, 8).cumsum(axis=1).ravel()
    return log, {"time_is": "acted"}
