"""The judge's comparison, for scores that no experiment made: `assay compare` and `assay retest`."""

from pathlib import Path

from frozen import paths
from frozen.baselines.baselines import popularity
from frozen.baselines.official import official_fm
from frozen.baselines.trees import plain_trees
from frozen.data.dataset.ablation import FEEDBACK, Without
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.finalize import submission
from frozen.judge.compare import lift, verdict
from frozen.judge.compare.lift import Counted
from frozen.judge.compare.rivals import Contest, gains, rivals
from frozen.judge.looks import looks
from frozen.judge.predictions import SavedPredictions
from frozen.params import BASELINE, POPULARITY
from frozen.records.scored import Compared, Scored
from frozen.scoring.prediction import Prediction
from frozen.training.queue import Queue

CANNOT_VOUCH = (
    "Assay cannot vouch for how these scores were made. If the model saw this window's outcomes, its later "
    "rows or its logged order, these gains are not real."
)


def compare(
    file: Path, window: str, queue: Queue, runs: dict[str, Prediction], further_look: bool
) -> Compared:
    """Return the file's gains over the baselines, any incumbent and the `runs`. On test this is a look."""
    data = queue.data
    ours = Prediction(submission.read(file, data, window)[None])
    look, counted, on_looks = None, {}, []
    if window == "test":
        look, overlap = looks.register(paths.home(), data, sha256_file(file), further_look)
        if look is None:
            raise AssayError(
                "other scores have been compared on this test window. To look again: --further-look"
            )
        counted, on_looks = overlap.counted, overlap.notices()

    # These scores had no outcome of the window, so neither have the trees.
    scored = measure(against_new_rivals(queue, window, ours, runs, FEEDBACK), counted)
    scored.notices = [CANNOT_VOUCH, *scored.notices, *on_looks]
    verdicts = {name: verdict.decide(gain) for name, gain in scored.gains.items()}
    return Compared(**dict(scored), split=window, look=look.number if look else None, verdicts=verdicts)


def against_new_rivals(
    queue: Queue, window: str, ours: Prediction, others: dict[str, Prediction], without: Without = None
) -> Contest:
    """Fit the baselines and the trees on the window's history, and return them beside these scores."""
    data = queue.data
    trees = queue.submit(plain_trees, data, window, without)
    baselines = {BASELINE: official_fm(queue, ["valid"]), POPULARITY: popularity(data, window)}
    saved = SavedPredictions(data, queue.runner).with_baselines(baselines)

    models = {"final": {window: ours}, **rivals(saved, [window]), "trees": trees.result()}
    return Contest(saved, [window], models | {name: {window: each} for name, each in others.items()})


def measure(contest: Contest, counted: Counted) -> Scored:
    data, [window] = contest.saved.data, contest.eval_sets
    ours, rows = contest.models["final"], counted.get(window, slice(None))
    return Scored(
        metrics=data.lists(window, rows).evaluate(ours[window].scores[rows]).summary(data.manifest.k),
        gains=gains(window, contest.measure(window, counted)),
        lift=lift.lifts(contest.saved, ours, counted),
        guardrails=lift.guardrails(contest.saved, ours, counted),
        withheld=lift.withheld(data, [window]),
        notices=lift.notices(data, [window]),
    )
