"""Simulated logs from different trades, each with planted mechanisms that no column states outright.

Every world also has an effect for each item, and a taste of each user for each `kind` of item.
The sealed worlds are for the end of a change to the grammar or the scan. Do not tune on them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.files import dump_yaml

START, HOUR, DAY = 1_709_251_200, 3600, 86_400
USERS, ITEMS, REQUESTS, SHOWN, DAYS = 900, 800, 6000, 6, 28
POOL_SIZE = 60
"""Each user is shown items from a pool of their own, so that items come back."""

Rng = np.random.Generator
Table = dict[str, tuple[str, Any]]
"""Each column's kind and values."""


@dataclass
class World:
    planted: Callable[[pd.DataFrame], pd.Series]
    """Each row's planted logit, from the log joined with both side tables."""
    users: Table = field(default_factory=dict)
    items: Table = field(default_factory=dict)
    requests: Table = field(default_factory=dict)
    rows: Table = field(default_factory=dict)
    description: str | None = None


def news(rng: Rng) -> World:
    """Stories fade with age, local ones appeal, and long reads wait for the evening."""

    def planted(log: pd.DataFrame) -> pd.Series:
        age_hours = np.abs(log.shown_at - log.published) / HOUR
        evening = log.shown_at % DAY >= 18 * HOUR
        return -0.5 * np.log1p(age_hours) + 0.9 * (log.region == log.desk) + 0.7 * evening * (log.words > 900)

    items: Table = {
        "published": ("time", START - rng.exponential(10 * DAY, ITEMS).astype(int)),
        "desk": ("category", rng.integers(6, size=ITEMS)),
        "words": ("number", rng.lognormal(6.6, 0.6, ITEMS).round()),
    }
    return World(planted, {"region": ("category", rng.integers(6, size=USERS))}, items)


def restaurants(rng: Rng) -> World:
    """Near places win, and each kind has its hours."""
    by_part_of_day = rng.normal(0, 0.5, (8, 4))

    def planted(log: pd.DataFrame) -> pd.Series:
        distance = np.hypot(log.x - log.place_x, log.y - log.place_y)
        return -0.35 * distance + by_part_of_day[log.kind, log.shown_at % DAY // (6 * HOUR)]

    where: Table = {name: ("number", rng.uniform(0, 10, REQUESTS)) for name in ("x", "y")}
    places: Table = {name: ("number", rng.uniform(0, 10, ITEMS)) for name in ("place_x", "place_y")}
    return World(planted, items=places, requests=where)


def hotels(rng: Rng) -> World:
    """A stay must fit the budget, and the room the party."""

    def planted(log: pd.DataFrame) -> pd.Series:
        return -0.9 * np.tanh((log.rate * log.nights - log.budget) / 150) - 0.8 * (log.party > log.beds)

    items: Table = {
        "rate": ("number", rng.lognormal(4.6, 0.5, ITEMS).round()),
        "beds": ("number", rng.integers(1, 6, ITEMS)),
    }
    trips: Table = {name: ("number", rng.integers(1, 6, REQUESTS)) for name in ("nights", "party")}
    return World(planted, {"budget": ("number", rng.lognormal(5.7, 0.5, USERS).round())}, items, trips)


def jobs(rng: Rng) -> World:
    """Shared skills attract, pay counts against what is asked, and a posting tires with each showing."""

    def planted(log: pd.DataFrame) -> pd.Series:
        shared = _shared(log.skills, log.needs)
        shown_before = log.groupby(["user_id", "item_id"]).cumcount()
        return 0.6 * shared + 1.2 * np.log(log.pay / log.asks).clip(-1, 0.3) - 0.4 * shown_before

    users: Table = {
        "skills": ("list", _words(rng, USERS, 25, 6)),
        "asks": ("number", rng.lognormal(4, 0.4, USERS)),
    }
    items: Table = {
        "needs": ("list", _words(rng, ITEMS, 25, 4)),
        "pay": ("number", rng.lognormal(4, 0.4, ITEMS)),
    }
    return World(planted, users, items)


def music(rng: Rng) -> World:
    """Listeners like songs near their vector, and at a tempo of their own that no column gives."""
    favourite_tempo = rng.uniform(70, 170, USERS)

    def planted(log: pd.DataFrame) -> pd.Series:
        near = (np.stack(log.profile) * np.stack(log.sound)).sum(axis=1)
        return 2 * near - 0.02 * np.abs(log.tempo - favourite_tempo[log.user_id])

    items: Table = {
        "sound": ("vector", _directions(rng, ITEMS)),
        "tempo": ("number", rng.uniform(70, 170, ITEMS)),
    }
    return World(planted, {"profile": ("vector", _directions(rng, USERS))}, items)


def search(rng: Rng) -> World:
    """Titles that hold the query's words win, and so does the cheapest on the page."""

    def planted(log: pd.DataFrame) -> pd.Series:
        cheapest = log.price == log.groupby("request").price.transform("min")
        return 0.9 * _shared(log["query"], log.title) + 0.8 * cheapest

    items: Table = {"title": ("text", _words(rng, ITEMS, 40, 7))}
    queries: Table = {"query": ("text", _words(rng, REQUESTS, 40, 3))}
    return World(
        planted,
        items=items,
        requests=queries,
        rows={"price": ("number", rng.lognormal(3, 1, REQUESTS * SHOWN))},
    )


def courses(rng: Rng) -> World:
    """A course should be a little above one's level, in one's language, and start soon."""

    def planted(log: pd.DataFrame) -> pd.Series:
        days_to_go = (log.begins - log.shown_at) / DAY
        soon = (days_to_go > 0) & (days_to_go < 7)
        return (
            -0.3 * np.abs(log.difficulty - log.level - 1) + 0.8 * (log.speaks == log.taught_in) + 0.9 * soon
        )

    users: Table = {
        "level": ("number", rng.uniform(0, 10, USERS)),
        "speaks": ("category", rng.integers(4, size=USERS)),
    }
    items: Table = {
        "difficulty": ("number", rng.uniform(0, 10, ITEMS)),
        "taught_in": ("category", rng.integers(4, size=ITEMS)),
        "begins": ("time", START + rng.integers(40 * DAY, size=ITEMS)),
    }
    return World(planted, users, items)


def flats(rng: Rng) -> World:
    """Rent counts for each square metre, each device has its kinds, and a kind seen lately bores."""
    by_device = rng.normal(0, 0.45, (8, 3))

    def planted(log: pd.DataFrame) -> pd.Series:
        visits = log.drop_duplicates(["request", "kind"])
        pause = visits.groupby(["user_id", "kind"]).shown_at.diff().reindex(log.index)
        lately = pause.groupby([log.request, log.kind]).transform("max") < 2 * DAY
        return -1.5 * np.log(log.rent / log.area) + by_device[log.kind, log.device] - 0.8 * lately

    area = rng.lognormal(4, 0.6, ITEMS)
    items: Table = {"area": ("number", area), "rent": ("number", area * rng.lognormal(2.5, 0.4, ITEMS))}
    return World(planted, items=items, requests={"device": ("category", rng.integers(3, size=REQUESTS))})


def nothing(rng: Rng) -> World:
    """The hotels' columns, with nothing planted."""
    world = hotels(rng)
    world.planted = lambda log: 0 * log.request
    return world


OPEN = {world.__name__: world for world in (news, restaurants, hotels, jobs, music, nothing)}
SEALED = {world.__name__: world for world in (search, courses, flats)}


def write(make: Callable[[Rng], World], folder: Path, answer: bool = False) -> Path:
    """Write the world, and return its spec's path. With `answer`, the log has the planted logit."""
    rng = np.random.default_rng(0)
    world = make(rng)
    world.items["kind"] = ("category", rng.integers(8, size=ITEMS))

    user = rng.integers(USERS, size=REQUESTS)
    pools = np.stack([rng.choice(ITEMS, POOL_SIZE, replace=False) for _ in range(USERS)])
    requests = frame(world.requests, "request", REQUESTS)
    requests = requests.assign(
        user_id=user, shown_at=START + np.sort(rng.integers(DAYS * DAY, size=REQUESTS))
    )
    log = requests.loc[requests.index.repeat(SHOWN)].reset_index(drop=True)
    log["item_id"] = np.concatenate([rng.choice(pools[each], SHOWN, replace=False) for each in user])
    log = log.assign(**{column: values for column, (_, values) in world.rows.items()})

    users, items = frame(world.users, "user_id", USERS), frame(world.items, "item_id", ITEMS)
    joined = log.merge(users, how="left").merge(items, how="left")
    planted = np.asarray(world.planted(joined), float)
    usual = rng.normal(0, 0.35, ITEMS)[log.item_id] + rng.normal(0, 0.4, (USERS, 8))[log.user_id, joined.kind]
    log["clicked"] = (rng.logistic(size=len(log)) < planted - planted.mean() + usual - 0.8).astype(int)

    folder.mkdir(parents=True, exist_ok=True)
    spec: dict[str, Any] = {"name": make.__name__, "log": "log.parquet", "user": "user_id", "item": "item_id"}
    spec |= {"time": "shown_at", "label": "clicked", "group": "request", "simulated": True}
    spec |= {"context": kinds(world.requests | world.rows), "split": {"valid": "-8d", "test": "-4d"}}
    spec |= {"description": world.description} if world.description else {}
    (log.assign(planted=planted) if answer else log).to_parquet(folder / "log.parquet")
    for key, table, columns in (("users", users, world.users), ("items", items, world.items)):
        table.to_parquet(folder / f"{key}.parquet")
        spec[key] = {"file": f"{key}.parquet", "as_of": "2024-02-29", "columns": kinds(columns)}
    (folder / "dataset.yaml").write_text(dump_yaml(spec))
    return folder / "dataset.yaml"


def frame(columns: Table, key: str, rows: int) -> pd.DataFrame:
    return pd.DataFrame({key: range(rows)} | {name: values for name, (_, values) in columns.items()})


def kinds(columns: Table) -> dict[str, str]:
    return {name: kind for name, (kind, _) in columns.items()}


def _words(rng: Rng, rows: int, vocabulary: int, each: int) -> list[str]:
    return [
        ", ".join(f"w{word}" for word in rng.choice(vocabulary, each, replace=False)) for _ in range(rows)
    ]


def _shared(ours: pd.Series, theirs: pd.Series) -> Array:
    return np.array([len({*a.split(", ")} & {*b.split(", ")}) for a, b in zip(ours, theirs, strict=True)])


def _directions(rng: Rng, rows: int) -> list[Array]:
    vectors = rng.normal(size=(rows, 8))
    return list(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
