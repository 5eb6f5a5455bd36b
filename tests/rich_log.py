"""A simulated log with a time, a text and a vector column, and prices that change."""

import numpy as np
import pandas as pd

from frozen.files import dump_yaml

START, DAY, ITEMS = 1_709_251_200, 86_400, 600
FILLERS = ["soft", "синий", "café", "水壶", "large", "new", "plain", "fine"]
SPEC = {
    "name": "rich",
    "description": "A simulated shop.",
    "log": "log.csv",
    "user": "user_id",
    "item": "item_id",
    "time": "shown_at",
    "label": "clicked",
    "group": "request",
    "context": {"query": "text"},
    "items": {
        "file": "items.parquet",
        "valid_from": "since",
        "columns": {"title": "text", "posted": "time", "embedding": "vector", "price": "number"},
    },
    "split": {"valid": "-4d", "test": "-2d"},
    "simulated": True,
}


def write_rich_log(folder, requests=2000):
    """People like the ninth word of some titles, one direction of the embedding, and a low price."""
    rng = np.random.default_rng(0)
    organic, embedding = rng.random(ITEMS) < 0.3, rng.normal(size=(ITEMS, 6))
    titles = [" ".join([*rng.permutation(FILLERS), "organic" if liked else "basic"]) for liked in organic]
    prices = rng.lognormal(3, 0.5, (4, ITEMS))  # a new one every three days
    item = {"item_id": range(ITEMS), "title": titles, "embedding": list(embedding)}
    item["posted"] = pd.to_datetime(START - rng.integers(30 * DAY, size=ITEMS), unit="s")
    versions = [
        pd.DataFrame(item | {"price": price, "since": START + 3 * DAY * at})
        for at, price in enumerate(prices)
    ]

    request = np.repeat(np.arange(requests), 6)
    second = np.sort(rng.integers(12 * DAY, size=requests))[request]
    shown = rng.integers(ITEMS, size=len(request))
    appeal = (
        1.2 * organic[shown]
        + 0.6 * embedding[shown, 0]
        - 1.5 * np.log(prices[second // (3 * DAY), shown] / 20)
    )
    log = pd.DataFrame(
        {"user_id": rng.integers(400, size=requests)[request], "item_id": shown, "request": request}
    )
    log = log.assign(shown_at=START + second, query=rng.choice(FILLERS, requests)[request])
    log["clicked"] = (rng.logistic(size=len(log)) < appeal - 1.2).astype(int)

    folder.mkdir(parents=True, exist_ok=True)
    log.to_csv(folder / "log.csv", index=False)
    pd.concat(versions).to_parquet(folder / "items.parquet")
    (folder / "dataset.yaml").write_text(dump_yaml(SPEC))
    return log
