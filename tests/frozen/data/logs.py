"""A small clean log, and ways to write and freeze versions of it."""

import hashlib

import numpy as np
import pandas as pd

from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.files import dump_yaml

MARCH_10 = 1_710_028_800
SPEC = {
    "name": "shop",
    "log": "log.csv",
    "user": "user_id",
    "item": "item_id",
    "time": "shown_at",
    "label": "clicked",
    "context": {"price": "number", "city": "category"},
    "split": {"valid": "2024-03-16", "test": "2024-03-18"},
}


def clean_log(rows=400, users=12):
    """Ten days from 2024-03-10, in no order."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "user_id": [f"u{n}" for n in rng.integers(0, users, rows)],
            "item_id": [f"{n:04d}" for n in rng.integers(0, 20, rows)],
            "shown_at": MARCH_10 + 3600 * rng.integers(0, 240, rows),
            "clicked": rng.integers(0, 2, rows),
            "price": rng.integers(1, 9999, rows) / 4,
            "city": rng.choice(["Zürich", "New York", 'a "b", c'], rows),
            "dwell": rng.integers(0, 500, rows),
        }
    )


def code(text):
    """The hash that blocks get for an id or a word."""
    return int.from_bytes(hashlib.md5(text.encode()).digest()[8:], "little") % (2**53 - 1) + 1


def on_days(log, first, end):
    """The rows from day `first` of March up to day `end`."""
    return (10 + (log.shown_at - MARCH_10) // 86_400).between(first, end - 1)


def write_spec(folder, **keys):
    (folder / "dataset.yaml").write_text(dump_yaml(SPEC | keys))
    return load_spec(folder / "dataset.yaml")


def frozen_log(folder, table=None, **keys):
    folder.mkdir(exist_ok=True)
    if table is not None:
        table.to_csv(folder / "log.csv", index=False)
    freeze(write_spec(folder, **keys), folder / "frozen")
    return Dataset(folder / "frozen")
