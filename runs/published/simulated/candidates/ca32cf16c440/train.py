"""A linear model, plus EASE: a ridge regression of each popular item's residuals on all the others'."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features

Loss = Callable[[pd.DataFrame], kit.Slopes]
CHUNK = 2048


def train(
    model: dict[str, float | None], loss: Loss, features: Features, history: pd.DataFrame, ctx: Context
) -> Callable[[Columns], Array]:
    x, label = features.train, history["label"].to_numpy()
    weights = kit.fit_terms(x, model, features.sizes, loss(history))
    user, item = x["user"][:, 0], x["item"][:, 0]
    size = min(features.sizes["item"], ctx.param("items", 2000))  # codes are in order of popularity
    residual = label - (np.bincount(item, label) + 10 * label.mean())[item] / (np.bincount(item) + 10)[item]
    residual -= (np.bincount(user, residual) / (np.bincount(user) + 3))[user]
    ctx.log(residual.var())
    kept = (user > 0) & (item > 0) & (item < size)
    taste = sparse.csr_array((residual[kept], (user[kept], item[kept])), (features.sizes["user"], size))
    inverse = np.linalg.inv((taste.T @ taste).toarray() + ctx.param("ridge", 50.0) * np.eye(size))
    similar = (np.eye(size) - inverse / np.diag(inverse)).T.astype(np.float32)
    strength = ctx.param("strength", 4.0)

    def predict(rows: Columns) -> Array:
        # Code 0 is similar to nothing, so it serves every item outside the popular ones.
        users, items = rows["user"][:, 0], np.where(rows["item"] < size, rows["item"], 0)[:, 0]
        scores = np.asarray(sum(kit.term(w, rows[name]) for name, w in weights.items()))
        for start in range(0, len(users), CHUNK):
            part = slice(start, start + CHUNK)
            scores[part] += strength * taste[users[part]].multiply(similar[items[part]]).sum(axis=1)
        return scores

    return predict
