"""The official FM, popularity, random and oracle, and the noise floor."""

import numpy as np

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.files import write_json
from frozen.outcome import load_predictions
from frozen.params import BASELINE, POPULARITY, Params
from frozen.scoring import baselines, yardsticks
from frozen.scoring.bootstrap import compare
from frozen.scoring.measure import lists_of, measure, paired, standard_error

PUBLISHED_TOLERANCE = 1e-4


def main(_: Params) -> None:
    data = Frozen(paths.FROZEN)
    data.verify()
    windows = {window: lists_of(data, window) for window in (*data.folds, "valid")}
    baselines.save_all(data, paths.BASELINE)
    fm, popular = (load_predictions(paths.BASELINE / name) for name in (BASELINE, POPULARITY))

    ours, theirs = ({w: measure(lists, p[w]) for w, lists in windows.items()} for p in (fm, popular))
    valid, published = windows["valid"], data.manifest.published_valid
    seeds = [valid.evaluate(scores).primary for scores in fm["valid"].seeds]
    random = baselines.random_scores(data.truth("valid").row_id, np.random.default_rng(0))
    measured = {"fm": ours["valid"], POPULARITY: theirs["valid"]}
    rows = {**measured, "random": valid.evaluate(random), "oracle": valid.evaluate(valid.label)}
    result = yardsticks.Yardsticks(
        valid={name: row.summary(valid.k) for name, row in rows.items()},
        fm_seeds=seeds,
        seed_sd=float(np.std(seeds, ddof=1)),
        paired_se=standard_error(paired(*measured.values())),
        detectable_gain=3.2 * compare(ours, {POPULARITY: theirs})[POPULARITY].se,
        matches_published=None if published is None else abs(seeds[0] - published) < PUBLISHED_TOLERANCE,
    )
    write_json(paths.BASELINE / yardsticks.FILE, result)
    if published is not None:
        match = "matches" if result.matches_published else "DOES NOT match"
        print(f"The FM's validation primary, {seeds[0]:.7f}, {match} the published {published}")


if __name__ == "__main__":
    stage.run(main)
