"""The judge's comparison, for scores that were made elsewhere."""

from pathlib import Path

from frozen import paths
from frozen.baselines import baselines
from frozen.baselines.trees import plain_trees
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.finalize import measure, submission
from frozen.judge.compare import lift, verdict
from frozen.judge.looks import looks
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, POPULARITY, Runner
from frozen.records.scored import Compared
from frozen.scoring.prediction import Prediction
from frozen.training.score_files import save_predictions

CANNOT_VOUCH = (
    "Assay cannot vouch for how these scores were made. If the model saw this window's outcomes, its later "
    "rows or its logged order, these gains are not real."
)


def compare(
    file: Path, window: str, data: Dataset, runner: Runner, run: Prediction | None, further_look: bool
) -> Compared:
    """The file's gains over the baselines, any incumbent and any `run`. The baselines are trained here."""
    ours = {window: Prediction(submission.read(file, data, window)[None])}
    look, kept, notices = None, {}, [CANNOT_VOUCH, *lift.notices(data, [window])]
    if window == "test":
        look, overlap = looks.register(paths.home(), data, sha256_file(file), further_look)
        if look is None:
            raise AssayError(
                "other scores have been compared on this test window. To look again: --further-look"
            )
        kept, notices = overlap.kept, notices + overlap.notices()

    save_predictions(data.path / BASELINE, baselines.official_fm(data, "valid"))
    save_predictions(data.path / POPULARITY, baselines.popularity(data, window))
    contenders = Contenders(data, runner, data.path)
    models = {"final": ours, **measure.rivals(contenders, [window]), "trees": plain_trees(data, window)}
    if run:
        models["run"] = {window: run}

    gains, rows = measure.gains(data, window, models, kept), kept.get(window, slice(None))
    return Compared(
        split=window,
        look=look.number if look else None,
        metrics=data.lists(window, rows).evaluate(ours[window].scores[rows]).summary(data.manifest.k),
        gains=gains,
        verdicts={name: verdict.decide(gain) for name, gain in gains.items()},
        lift=lift.lifts(contenders, ours, kept),
        guardrails=lift.guardrails(contenders, ours, kept),
        withheld=lift.withheld(data, [window]),
        notices=notices,
    )
