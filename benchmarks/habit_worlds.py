"""Simulated logs in which a click depends on the clicks before it, or on a taste that no column holds.

They are sealed: score them at the end of a change to the grammar or the models, and do not tune on them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.worlds import DAY, DAYS, START, Rng, Table, frame, kinds
from frozen.contracts import Array
from frozen.files import dump_yaml

USERS, ITEMS, VISITS, PAGES, SHOWN = 600, 500, 2400, 3, 8


@dataclass
class Page:
    number: int
    visit: int
    user: int
    items: Array
    liked: list[int]
    """The items that the user clicked on earlier pages, oldest first."""


@dataclass
class World:
    planted: Callable[[Page], Array]
    items: Table
    requests: Table = field(default_factory=dict)


def hardware(rng: Rng) -> World:
    """Each aisle leads to another, and some shoppers want heavy tools and some light ones."""
    aisle, leads_to = rng.integers(14, size=ITEMS), rng.permutation(14)
    weight, slope = rng.lognormal(0, 0.7, ITEMS), rng.normal(0, 0.9, USERS)

    def planted(page: Page) -> Array:
        follows = aisle[page.items] == (leads_to[aisle[page.liked[-1]]] if page.liked else -1)
        return np.asarray(1.6 * follows + slope[page.user] * np.log(weight[page.items]))

    return World(planted, {"aisle": ("category", aisle), "weight": ("number", weight.round(2))})


def library(rng: Rng) -> World:
    """Readers ask in other words than the titles use, and have a hidden taste in authors."""
    topics, asked = rng.integers(15, size=(ITEMS, 2)), rng.integers(15, size=(VISITS * PAGES, 2))
    author, voice, taste = rng.integers(90, size=ITEMS), rng.normal(size=(90, 3)), rng.normal(size=(USERS, 3))

    def planted(page: Page) -> Array:
        matches = np.isin(topics[page.items], asked[page.number]).any(axis=1)
        return np.asarray(1.2 * matches + 0.5 * voice[author[page.items]] @ taste[page.user])

    titles = [f"title{a} title{b} filler{rng.integers(30)}" for a, b in topics]
    queries = [f"ask{a} ask{b}" for a, b in asked]
    return World(
        planted, {"title": ("text", titles), "author": ("category", author)}, {"query": ("text", queries)}
    )


def radio(rng: Rng) -> World:
    """Each visit has a mood for a sound, and a track appeals at about the tempo of the last one liked."""
    sound, mood = rng.normal(size=(ITEMS, 6)), rng.normal(size=(VISITS, 6))
    tempo = rng.uniform(60, 180, ITEMS).round()

    def planted(page: Page) -> Array:
        step = tempo[page.items] - (tempo[page.liked[-1]] if page.liked else 120)
        return np.asarray(
            0.4 * sound[page.items] @ mood[page.visit] + 1.3 * np.exp(-((step / 20) ** 2)) - 0.4
        )

    return World(planted, {"sound": ("vector", list(sound)), "tempo": ("number", tempo)})


SEALED = {world.__name__: world for world in (hardware, library, radio)}


def write(make: Callable[[Rng], World], folder: Path) -> tuple[Path, Array]:
    """Write the world. Return its spec's path, and each row's true logit."""
    rng = np.random.default_rng(0)
    world, appeal = make(rng), rng.normal(-1.7, 0.35, ITEMS)
    visit = np.repeat(np.arange(VISITS), PAGES)
    began = START + 600 * np.sort(rng.choice(DAYS * DAY // 600, VISITS, replace=False))
    requests = frame(world.requests, "request", len(visit)).assign(
        visit=visit,
        user_id=rng.integers(USERS, size=VISITS)[visit],
        shown_at=began[visit] + 90 * np.tile(np.arange(PAGES), VISITS),
    )

    liked: list[list[int]] = [[] for _ in range(USERS)]
    shown, logits, clicks = [], [], []
    for number, user in enumerate(requests["user_id"]):
        shown.append(rng.choice(ITEMS, SHOWN, replace=False))
        logits.append(
            appeal[shown[-1]] + world.planted(Page(number, visit[number], user, shown[-1], liked[user]))
        )
        clicks.append(rng.logistic(size=SHOWN) < logits[-1])
        liked[user] += list(shown[-1][clicks[-1]])
    log: pd.DataFrame = requests.loc[requests.index.repeat(SHOWN)]
    log = log.assign(item_id=np.concatenate(shown), clicked=np.concatenate(clicks).astype(int))

    folder.mkdir(parents=True, exist_ok=True)
    log.to_parquet(folder / "log.parquet", index=False)
    frame(world.items, "item_id", ITEMS).to_parquet(folder / "items.parquet")
    spec: dict[str, Any] = {
        "name": make.__name__,
        "simulated": True,
        "log": "log.parquet",
        "user": "user_id",
        "item": "item_id",
        "time": "shown_at",
        "label": "clicked",
        "group": "request",
        "feedback": "0s",
        "context": {"visit": "category"} | kinds(world.requests),
        "items": {"file": "items.parquet", "as_of": "2024-02-29", "columns": kinds(world.items)},
        "split": {"valid": "-8d", "test": "-4d"},
    }
    (folder / "dataset.yaml").write_text(dump_yaml(spec))
    return folder / "dataset.yaml", np.concatenate(logits)
