"""Two rivals of the default run that its own final.json lacks. Each gives its primary on validation."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.data.dataset.dataset import Dataset


def catboost(data: Dataset) -> float:
    """Return the primary of untuned CatBoost on the declared columns and the calendar, stopped early."""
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
    """Return the primary of a model that is given the planted logit, and learns item and taste effects."""
    history = data.history("valid").to_pandas()
    rows = data.history("test").to_pandas()[len(history) :]

    def codes(table: pd.DataFrame) -> dict[str, np.ndarray]:
        return {
            "item": table["item"].to_numpy(),
            "taste": table["user"].to_numpy() + table["kind"].to_numpy(),
        }

    vocabularies = {name: kit.Vocabulary(values) for name, values in codes(history).items()}
    x = {name: vocabularies[name](values[:, None]) for name, values in codes(history).items()}
    new = {name: vocabularies[name](values[:, None]) for name, values in codes(rows).items()}
    sizes = {name: vocabulary.size for name, vocabulary in vocabularies.items()}

    loss = kit.logistic(history["label"].to_numpy())
    offset = (history["planted"] - history["planted"].mean()).to_numpy()
    weights = kit.fit_terms(x, {"item": 0.35, "taste": 0.4}, sizes, lambda scores: loss(scores + offset))
    scores = rows["planted"].to_numpy() + sum(kit.term(weights[name], new[name]) for name in weights)
    return data.lists("valid").evaluate(scores).primary
