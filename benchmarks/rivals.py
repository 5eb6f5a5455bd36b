"""Two rivals of the default run that its own final.json lacks. Each gives its primary on validation."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.data.dataset.dataset import Dataset


def catboost(data: Dataset) -> float:
    """Untuned, on the declared columns and the calendar, and stopped on the end of history."""
    from catboost import CatBoostClassifier  # only the benchmarks need it: pip install ".[bench]"

    history, rows = data.history("valid").to_pandas(), data.rows("valid").to_pandas()
    schema = data.schema
    keys = ["user", "item", *schema.names("category"), *schema.names("list"), *schema.names("text")]

    def columns(table: pd.DataFrame) -> pd.DataFrame:
        x = table[keys].map(lambda cell: np.append(cell, 0)[0]).join(table[schema.names("number")])
        x = x.assign(hour=table["time"] // 3_600_000 % 24, weekday=table["day"] % 7)
        x = x.assign(**{name: table["time"] - table[name] for name in schema.names("time")})
        return x.join(
            [pd.DataFrame(np.stack(table[name])).add_prefix(name) for name in schema.names("vector")]
        )

    x, label, late = columns(history), history["label"], kit.holdout(history)
    settings = {"cat_features": keys, "verbose": False, "allow_writing_files": False}
    trial = CatBoostClassifier(**settings).fit(
        x[~late], label[~late], eval_set=(x[late], label[late]), early_stopping_rounds=50
    )
    model = CatBoostClassifier(iterations=trial.tree_count_, learning_rate=trial.learning_rate_, **settings)
    return data.lists("valid").evaluate(model.fit(x, label).predict_proba(columns(rows))[:, 1]).primary


def informed(data: Dataset) -> float:
    """It is given the planted logit, and learns the items' effects and the users' tastes from history."""
    history = data.history("valid").to_pandas()
    rows = data.history("test").to_pandas()[len(history) :]

    def codes(table: pd.DataFrame) -> dict[str, np.ndarray]:
        return {
            "item": table["item"].to_numpy(),
            "taste": table["user"].to_numpy() + table["kind"].to_numpy(),
        }

    known = {name: kit.Vocabulary(values) for name, values in codes(history).items()}
    x, new = (
        {name: known[name](values[:, None]) for name, values in codes(t).items()} for t in (history, rows)
    )
    loss, offset = (
        kit.logistic(history["label"].to_numpy()),
        (history["planted"] - history["planted"].mean()).to_numpy(),
    )
    sizes = {name: vocabulary.size for name, vocabulary in known.items()}
    weights = kit.fit_terms(x, {"item": 0.35, "taste": 0.4}, sizes, lambda scores: loss(scores + offset))
    scores = rows["planted"].to_numpy() + sum(kit.term(weights[name], new[name]) for name in weights)
    return data.lists("valid").evaluate(scores).primary
