"""The official FM, popularity, random and oracle, and the noise floor."""

import numpy as np

from frozen import paths, stage
from frozen.baselines import baselines, yardsticks
from frozen.data.dataset import Dataset
from frozen.files import write_json
from frozen.params import BASELINE, POPULARITY, Params
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import measure, paired, standard_error
from frozen.training.score_files import load_predictions

PUBLISHED_TOLERANCE = 1e-4
DETECTABLE_ERRORS = 3.2
"""A gain of this many standard errors is confirmed four times in five."""


def main(_: Params) -> None:
    data = Dataset(paths.DATASET)
    data.verify()
    baselines.save_all(data, paths.BASELINE)

    result = measure_yardsticks(data)
    write_json(paths.BASELINE / yardsticks.FILE, result)

    published = data.manifest.published_valid
    if published is not None:
        match = "matches" if result.matches_published else "DOES NOT match"
        print(f"The FM's validation primary, {result.fm_seeds[0]:.7f}, {match} the published {published}")


def measure_yardsticks(data: Dataset) -> yardsticks.Yardsticks:
    lists = {window: data.lists(window) for window in (*data.folds, "valid")}
    valid = lists["valid"]

    def measured(name: str) -> Measurements:
        predictions = load_predictions(paths.BASELINE / name, lists)
        return {window: measure(lists[window], predictions[window]) for window in lists}

    fm, popularity = measured(BASELINE), measured(POPULARITY)
    random_scores = baselines.random_scores(data.truth("valid").row_id, np.random.default_rng(0))
    on_validation = {
        "fm": fm["valid"],
        POPULARITY: popularity["valid"],
        "random": valid.evaluate(random_scores),
        "oracle": valid.evaluate(valid.label),
    }

    fm_scores = load_predictions(paths.BASELINE / BASELINE, ["valid"])["valid"].seeds
    fm_seeds = [valid.evaluate(scores).primary for scores in fm_scores]
    pooled_se = compare(fm, {POPULARITY: popularity})[POPULARITY].se
    published = data.manifest.published_valid
    return yardsticks.Yardsticks(
        valid={name: found.summary(valid.k) for name, found in on_validation.items()},
        fm_seeds=fm_seeds,
        seed_sd=float(np.std(fm_seeds, ddof=1)),
        paired_se=standard_error(paired(fm["valid"], popularity["valid"])),
        detectable_gain=DETECTABLE_ERRORS * pooled_se,
        matches_published=None if published is None else abs(fm_seeds[0] - published) < PUBLISHED_TOLERANCE,
    )


if __name__ == "__main__":
    stage.run(main)
