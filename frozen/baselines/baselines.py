"""The official FM and popularity on every window, and the yardsticks that come from them."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from frozen.baselines import fm
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.params import BASELINE, POPULARITY
from frozen.records.yardsticks import Yardsticks
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import measure, paired, standard_error
from frozen.scoring.prediction import Prediction
from frozen.training.score_files import load_predictions, save_predictions

SEEDS = range(5)
PRIOR_IMPRESSIONS = 20
PUBLISHED_TOLERANCE = 1e-4
DETECTABLE_ERRORS = 3.2
"""A gain of this many standard errors is confirmed four times in five."""


def save_all(data: Dataset, folder: Path) -> None:
    for window in (*data.folds, "valid"):
        save_predictions(folder / BASELINE, official_fm(data, window))
    for window in (*data.folds, "valid", "test"):
        save_predictions(folder / POPULARITY, popularity(data, window))


def official_fm(data: Dataset, window: str) -> dict[str, Prediction]:
    """Scores by surface. With validation come the test scores, from the epochs chosen on it."""
    encode, slots, label = _training_set(data, window)
    lists = data.plain_lists(window)
    judged = encode(data.rows(window))

    def primary(model: fm.FM) -> float:
        return lists.evaluate(model.score(judged)).primary

    def fit(seed: int) -> tuple[fm.FM, int]:
        return fm.fit(slots, label, encode.size, seed, primary)

    def refit(seed: int, epochs: int) -> fm.FM:
        after_each_epoch = fm.epochs(slots, label, encode.size, seed)
        return next(islice(after_each_epoch, epochs - 1, None))

    with ThreadPoolExecutor(3) as pool:  # with two, the fifth seed would leave a core idle
        models, best_epochs = zip(*pool.map(fit, SEEDS), strict=True)
        scores = _score(data, window, encode, models)
        if window != "valid":
            return scores

        if data.manifest.refit:
            # The same names, which `refit` reads, so that the first training set can be freed.
            encode, slots, label = _training_set(data, "test")
            models = tuple(pool.map(refit, SEEDS, best_epochs))
        return scores | _score(data, "test", encode, models)


def popularity(data: Dataset, window: str) -> dict[str, Prediction]:
    """Scores by surface: each item's positive rate, shrunk towards the overall one."""
    history = data.history(window, ["item", "label"]).to_pandas()
    overall = history["label"].mean()
    counts = history.groupby("item")["label"].agg(["sum", "count"])
    rate: pd.Series = (counts["sum"] + PRIOR_IMPRESSIONS * overall) / (counts["count"] + PRIOR_IMPRESSIONS)

    predictions = {}
    for surface in data.surfaces(window):
        items = data.rows(surface, ["item"])["item"].to_numpy()
        scores = rate.reindex(items, fill_value=overall).to_numpy()
        predictions[surface] = Prediction(scores[None])
    return predictions


def random_scores(row_id: Array, rng: np.random.Generator) -> Array:
    """One uniform draw for each row, in file order."""
    scores: Array = rng.random(len(row_id))[row_id]
    return scores


def _training_set(data: Dataset, window: str) -> tuple[fm.Encoder, Array, Array]:
    fields = list(data.manifest.baseline_fields)
    train: pa.Table = data.history(window, [*fields, "label", "row_id"]).sort_by("row_id")
    encode = fm.Encoder(train, fields)
    return encode, encode(train), train["label"].to_numpy().astype(np.float32)


def _score(
    data: Dataset, window: str, encode: fm.Encoder, models: tuple[fm.FM, ...]
) -> dict[str, Prediction]:
    predictions = {}
    for surface in data.surfaces(window):
        slots = encode(data.rows(surface))
        predictions[surface] = Prediction(np.stack([model.score(slots) for model in models]))
    return predictions


def measure_yardsticks(data: Dataset, folder: Path) -> Yardsticks:
    """From the baselines' predictions in `folder`."""
    lists = {window: data.lists(window) for window in (*data.folds, "valid")}
    valid = lists["valid"]

    def measured(name: str) -> Measurements:
        predictions = load_predictions(folder / name, lists)
        return {window: measure(lists[window], predictions[window]) for window in lists}

    fm, popularity = measured(BASELINE), measured(POPULARITY)
    by_chance = random_scores(data.truth("valid").row_id, np.random.default_rng(0))
    on_validation = {
        "fm": fm["valid"],
        POPULARITY: popularity["valid"],
        "random": valid.evaluate(by_chance),
        "oracle": valid.oracle(),
    }

    fm_scores = load_predictions(folder / BASELINE, ["valid"])["valid"].seeds
    fm_seeds = [valid.evaluate(scores).summary()["primary"] for scores in fm_scores]
    pooled_se = compare(fm, {POPULARITY: popularity})[POPULARITY].se
    published = data.manifest.published_valid
    return Yardsticks(
        valid={name: found.summary(valid.k) for name, found in on_validation.items()},
        fm_seeds=fm_seeds,
        seed_sd=float(np.std(fm_seeds, ddof=1)),
        paired_se=standard_error(paired(fm["valid"], popularity["valid"])),
        detectable_gain=DETECTABLE_ERRORS * pooled_se,
        matches_published=None if published is None else abs(fm_seeds[0] - published) < PUBLISHED_TOLERANCE,
    )
