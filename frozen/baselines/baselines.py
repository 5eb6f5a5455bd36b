"""The official FM and popularity on every window, and the yardsticks that come from them."""

from pathlib import Path

import numpy as np
import pandas as pd

from frozen.baselines.official import official_fm
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.params import BASELINE, POPULARITY
from frozen.records.yardsticks import Yardsticks
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import measure, paired, standard_error
from frozen.scoring.prediction import Prediction
from frozen.training.queue import Queue
from frozen.training.score_files import load_predictions, save_predictions

PRIOR_IMPRESSIONS = 20
PUBLISHED_TOLERANCE = 1e-4
DETECTABLE_ERRORS = 3.2
"""A gain of this many standard errors is confirmed four times in five."""


def save_all(queue: Queue, folder: Path) -> None:
    data = queue.data
    save_predictions(folder / BASELINE, official_fm(queue, ["valid", *data.folds]))
    for window in (*data.folds, "valid", "test"):
        save_predictions(folder / POPULARITY, popularity(data, window))


def popularity(data: Dataset, window: str) -> dict[str, Prediction]:
    """Return scores by eval set: each item's positive rate, shrunk towards the overall one."""
    history = data.history(window, ["item", "label"]).to_pandas()
    overall = history["label"].mean()
    counts = history.groupby("item")["label"].agg(["sum", "count"])
    rate: pd.Series = (counts["sum"] + PRIOR_IMPRESSIONS * overall) / (counts["count"] + PRIOR_IMPRESSIONS)

    predictions = {}
    for eval_set in data.eval_sets(window):
        items = data.rows(eval_set, ["item"])["item"].to_numpy()
        scores = rate.reindex(items, fill_value=overall).to_numpy()
        predictions[eval_set] = Prediction(scores[None])
    return predictions


def random_scores(row_id: Array, rng: np.random.Generator) -> Array:
    """Return one uniform draw for each row, in file order."""
    scores: Array = rng.random(len(row_id))[row_id]
    return scores


def measure_yardsticks(data: Dataset, folder: Path) -> Yardsticks:
    """Return the baselines' metrics and the noise floor, from their predictions in `folder`."""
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
