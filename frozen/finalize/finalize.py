"""Make a run's result in five steps: fit, commit the look, score, measure and explain."""

from pathlib import Path

import numpy as np

from frozen import paths
from frozen.data.dataset.dataset import Dataset
from frozen.experiment import Experimenter
from frozen.files import sha256_file, write_json
from frozen.finalize import submission
from frozen.finalize.explain import explain
from frozen.finalize.fit import FinalFits, fit
from frozen.finalize.measure import measure_result
from frozen.finalize.previous import PreviousScores
from frozen.finalize.score import score
from frozen.judge.looks import looks
from frozen.params import Finalize, Params
from frozen.records import insights
from frozen.records.final import Final
from frozen.records.portfolio import Portfolio


def finalize(experimenter: Experimenter, chosen: Portfolio | None, params: Params, out: Path) -> Final:
    """Write submission.csv, the fitted models and the insights to `out`, and return final.json's figures."""
    data, settings, states = experimenter.data, params.finalize, out.resolve() / "models"
    previous = PreviousScores.declared(settings.previous)

    fits = fit(experimenter, chosen, params, states)
    digest, look, overlap = commit_look(data, fits, settings, out)  # no test label has been read so far
    contest, contest_without_suspects = score(experimenter.saved, fits, settings, look)
    result = measure_result(
        fits, contest, contest_without_suspects, settings.candidates, previous, digest, look, overlap
    )

    leading = (contest_without_suspects or contest).models
    write_json(out / insights.FILE, explain(experimenter.queue, result, leading, overlap.counted, states))
    return result


def commit_look(
    data: Dataset, fits: FinalFits, settings: Finalize, out: Path
) -> tuple[str, looks.Look | None, looks.Overlap]:
    """Write the submission, and log a look under its hash. There is none if another has had the window."""
    file = out / "submission.csv"
    submission.write(file, submission.header(data.manifest), data.ids("test"), fits.fused["test"].scores)

    digest = sha256_file(file)
    previous = settings.previous.sha256 if settings.previous else None
    look, overlap = looks.register(
        paths.home(),
        data,
        digest,
        settings.further_look,
        settings.reference,
        previous,
        {*settings.candidates.values()},
    )
    if overlap.left_out:
        seen = [data.identities(eval_set)[rows] for eval_set, rows in overlap.left_out.items()]
        np.save(out / looks.SEEN_FILE, np.concatenate(seen))
    return digest, look, overlap
