"""A small log in which a click tells what its session wants, with late purchases and a table of sellers."""

import numpy as np
import pandas as pd

from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.files import dump_yaml

START, DAY = 1_709_251_200, 86_400
TEST_START = START + 10 * DAY
SHOWN = 5
FUNNEL = {"clicked": "30s", "dwell": "daily", "bought": {"at": "bought_at"}}


def fresh_log(sessions=330, spread=0, seed=0):
    """Twelve days of sessions of four lists. With `spread` seconds between a list's rows, lists overlap."""
    rng, rows = np.random.default_rng(seed), []
    for session, began in enumerate(np.sort(rng.integers(START, START + 12 * DAY - 1000, sessions))):
        user, wanted = rng.integers(60), rng.integers(4)
        for page, time in enumerate(began + np.cumsum(rng.integers(1, 90, 4))):
            for place, item in enumerate(rng.choice(24, SHOWN, replace=False)):
                clicked = rng.random() < (0.7 if item % 4 == wanted else 0.12)
                shown = time + spread * place
                bought_at = shown + rng.integers(2 * DAY) if clicked and rng.random() < 0.4 else None
                rows.append(
                    (f"r{session}-{page}", f"s{session}", f"u{user}", f"i{item}", shown, clicked, bought_at)
                )

    log = pd.DataFrame(rows, columns=["request", "session", "user", "item", "at", "clicked", "bought_at"])
    log = log.astype({"clicked": int, "bought_at": "Int64"})
    log["bought"], log["price"] = log["bought_at"].notna().astype(int), rng.integers(5, 50, len(log))
    return log.assign(gmv=log["bought"] * log["price"], dwell=log["clicked"] * rng.integers(1, 9, len(log)))


def write(folder, log=None, **keys):
    folder.mkdir(parents=True, exist_ok=True)
    (fresh_log() if log is None else log).to_csv(folder / "log.csv", index=False)
    items = pd.DataFrame({"item": [f"i{at}" for at in range(24)], "style": np.arange(24) % 4})
    items = items.assign(
        seller=[f"s{at % 5}" for at in range(24)], tags=[f"t{at % 3}|x{at % 2}" for at in range(24)]
    )
    items.assign(look=[f"{at % 4}|{at % 3}|1" for at in range(24)]).to_csv(folder / "items.csv", index=False)
    pd.DataFrame({"seller": ["s0", "s1", "s2", "s3"], "stars": [1, 2, 3, 4]}).to_csv(
        folder / "sellers.csv", index=False
    )

    spec = {
        "name": "fresh",
        "log": "log.csv",
        "user": "user",
        "item": "item",
        "time": "at",
        "label": "clicked",
    }
    spec |= {"group": "request", "context": {"session": "category", "price": "number"}, "feedback": "30s"}
    kinds = {"style": "category", "seller": "category", "tags": "list", "look": "vector"}
    spec["items"] = {"file": "items.csv", "as_of": "2024-02-01", "columns": kinds}
    spec["tables"] = [
        {"file": "sellers.csv", "key": "seller", "as_of": "2024-02-01", "columns": {"stars": "number"}}
    ]
    spec |= {"split": {"valid": "2024-03-09", "test": "2024-03-11", "end": "2024-03-13"}, "folds": []}
    (folder / "dataset.yaml").write_text(
        dump_yaml({key: each for key, each in (spec | keys).items() if each is not None})
    )
    return folder / "dataset.yaml"


def frozen(folder, log=None, **keys):
    freeze(load_spec(write(folder, log, **keys)), folder / "frozen")
    return Dataset(folder / "frozen")
