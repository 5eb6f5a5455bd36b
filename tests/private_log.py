"""A log in which one person earns far more than the rest, and another makes a third of the requests."""

import numpy as np
import pandas as pd

from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.files import dump_yaml

RICH, HEAVY = 11, 7
TOP_INCOME, HEAVY_INCOME, HEAVY_CLINIC = 1_234_567, 30_259, "Oncology-Ward-7"
START, DAY = 1_709_251_200, 86_400


def private_data(folder, users=200, requests=1500):
    """Return the frozen log. Its intervals resample lists, since one user holds so many."""
    rng = np.random.default_rng(0)
    request = np.repeat(np.arange(requests), 5)
    who = np.where(rng.random(requests) < 1 / 3, HEAVY, rng.integers(users, size=requests))[request]
    item = rng.integers(60, size=len(request))
    log = pd.DataFrame({"request": request, "member": [f"person{each}" for each in who], "item": item})
    log["at"] = START + np.sort(rng.integers(12 * DAY, size=requests))[request]
    log["tab"] = rng.choice(["home", "search"], requests)[request]
    log["device"] = np.where(who == HEAVY, "heavy-phone", "laptop")
    log["price"] = (10 + item * 1.5).round(2)
    log["opened"] = (rng.logistic(size=len(log)) < 2 * np.sin(item * 7.7) - 0.5).astype(int)

    number = np.arange(users)
    people = pd.DataFrame({"member": [f"person{each}" for each in number]})
    people["income"] = np.where(number == RICH, TOP_INCOME, 30_000 + 37 * number)
    people["clinic"] = np.where(number == HEAVY, HEAVY_CLINIC, [f"clinic{each % 3}" for each in number])

    spec = {"name": "private", "log": "log.csv", "user": "member", "item": "item", "time": "at"}
    spec |= {"label": "opened", "group": "request", "split": {"valid": "-4d", "test": "-2d"}}
    spec["context"] = {"tab": "category", "device": "category", "price": "number"}
    columns = {"income": "number", "clinic": "category"}
    spec["users"] = {"file": "people.csv", "as_of": "2024-02-01", "columns": columns}

    log.to_csv(folder / "log.csv", index=False)
    people.to_csv(folder / "people.csv", index=False)
    (folder / "dataset.yaml").write_text(dump_yaml(spec))
    freeze(load_spec(folder / "dataset.yaml"), folder / "frozen")
    return Dataset(folder / "frozen")
