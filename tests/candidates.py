"""Small NumPy candidates and a small log, so that tests of the real runner are quick."""

import textwrap

import numpy as np
import pandas as pd

from frozen.candidate import Candidate
from frozen.files import dump_yaml

PLANTED_ID = "alice-4711-planted"
FEATURES = """\
import numpy as np
import pandas as pd
from frozen.contracts import Features
{top}
def build_features(history, ctx):
    totals = history.groupby("item")["label"].agg(["sum", "count"])
    rate = (totals["sum"] + 0.4 * {prior}) / (totals["count"] + {prior})
    def base(table):
        return table["item"].map(rate).fillna(0.4).to_numpy()
    train = {{}}
{fit}
    def transform(rows):
        x = {{"score": base(rows)}}
{score}
        return x
    return Features(train, transform, user_level={user_level!r})
"""
PLAIN = {
    "build_model": "def build_model(features, ctx):\n    return None\n",
    "build_loss": "def build_loss(ctx):\n    return None\n",
    "train": "def train(model, loss, features, history, ctx):\n    return model\n",
    "infer": 'def infer(model, x, ctx):\n    return x["score"]\n',
    "combine": "def combine(scores, ctx):\n    return scores.mean(axis=0)\n",
}


def candidate(*, top="", fit="", score="", user_level=(), prior="5", params=None, **blocks):
    """Smoothed item popularity, plus lines to run at import, while fitting and while scoring."""
    lines = {"fit": _indent(fit, 4), "score": _indent(score, 8), "top": _indent(top, 0)}
    features = FEATURES.format(**lines, user_level=user_level, prior=prior)
    return Candidate(blocks={"build_features": features, **PLAIN, **blocks}, params=params or {})


def shop_log(users=260):
    """Twelve days of sessions. Shelf and item matter, and the next row's time gives the label away."""
    rng = np.random.default_rng(0)
    quality, rows = rng.normal(0, 0.8, 40), []
    for user in range(users):
        for day in rng.choice(12, 6, replace=False):
            time = 1_709_251_200 + 86_400 * day + rng.integers(3600, 70_000)
            for _ in range(rng.integers(3, 9)):
                item, shelf = rng.integers(40), rng.integers(3)
                label = int(rng.logistic() < quality[item] + 0.7 * shelf - 1.1)
                dwell = rng.integers(5, 30) + 60 * label
                rows.append((f"u{user}" if user else PLANTED_ID, f"i{item}", time, label, shelf, dwell))
                time += dwell
    return pd.DataFrame(rows, columns=["user_id", "item_id", "shown_at", "clicked", "shelf", "dwell"])


def write_shop(folder, log=None, **keys):
    spec = {"name": "shop", "log": "log.csv", "user": "user_id", "item": "item_id", "time": "shown_at"}
    spec |= {"label": "clicked", "context": {"shelf": "category"}, "folds": ["2024-03-07"]}
    spec |= {"split": {"valid": "2024-03-09", "test": "2024-03-11"}}
    folder.mkdir(parents=True, exist_ok=True)
    (shop_log() if log is None else log).to_csv(folder / "log.csv", index=False)
    (folder / "dataset.yaml").write_text(dump_yaml(spec | keys))
    return folder / "dataset.yaml"


def _indent(code, spaces):
    return textwrap.indent(textwrap.dedent(code), " " * spaces)


SHELVES = candidate(
    fit='by_shelf = history.groupby("shelf")["label"].mean()',
    score='x["score"] = x["score"] + rows["shelf"].map(by_shelf).fillna(0.4).to_numpy()',
)
"""Really better than `candidate()` on the shop log."""


def predictions_of(experimenter, which, surfaces):
    experimenter.fit_missing([which.hash], surfaces)
    return experimenter.saved.read(which.hash, surfaces)
