"""Make a run's result in five steps: fit, commit the look, score, measure and explain."""

from pathlib import Path

import numpy as np

from frozen import paths
from frozen.baselines import trees
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.files import sha256_file, sha256_json, write_json
from frozen.finalize import stale, submission
from frozen.finalize.explain import explain
from frozen.finalize.fit import Members, fit
from frozen.finalize.measure import measure_result
from frozen.finalize.previous import PreviousScores
from frozen.finalize.score import score
from frozen.finalize.stale import Stale
from frozen.judge.looks import looks
from frozen.judge.portfolio.ensemble import fuse
from frozen.params import Finalize, Params
from frozen.records import insights
from frozen.records.final import Final
from frozen.records.portfolio import Portfolio

NEEDS_A_LOOK = (
    "another submission has been scored on this test window. With `feedback` a submission holds traces of "
    "the window's outcomes, so none is written without a look. To look again, repeat the command with "
    "--further-look"
)


def finalize(experimenter: Experimenter, chosen: Portfolio | None, params: Params, out: Path) -> Final:
    """Write submission.csv, the fitted models and the insights to `out`, and return final.json's figures."""
    data, settings, states = experimenter.data, params.finalize, out.resolve() / "models"
    previous = PreviousScores.declared(settings.previous)

    members, queue, file = Members(experimenter, states), experimenter.queue, out / "submission.csv"
    plain_trees = None if data.schema.feedback else queue.submit(trees.on_valid_and_test, data)
    portfolio = members.settle(chosen, params)

    if plain_trees:
        fits = fit(members, portfolio, params, plain_trees)
        digest = _write_submission(file, data, fits.fused["test"].scores)
        look, overlap = commit_look(data, digest, settings, out)  # no test label has been read so far
    else:
        look, overlap = commit_look(data, _fingerprint(data, portfolio, members), settings, out)
        if look is None:
            raise AssayError(NEEDS_A_LOOK)
        plain_trees = queue.submit(trees.on_valid_and_test, data)
        members.feed()
        fits = fit(members, portfolio, params, plain_trees)
        digest = _write_submission(file, data, fits.fused["test"].scores)
        if isinstance(fits.without_feedback, Stale):
            np.save(
                out / stale.FILE,
                fits.without_feedback.fused["test"].scores[np.argsort(data.truth("test").row_id)],
            )

    contest, contest_without_suspects = score(experimenter.saved, fits, settings, look)
    result = measure_result(
        fits, contest, contest_without_suspects, settings.candidates, previous, digest, look, overlap
    )

    leading = (contest_without_suspects or contest).models
    write_json(out / insights.FILE, explain(experimenter.queue, result, leading, overlap.counted, states))
    return result


def commit_look(
    data: Dataset, digest: str, settings: Finalize, out: Path
) -> tuple[looks.Look | None, looks.Overlap]:
    """Log a look under this hash. There is none if another has had the window."""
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
    return look, overlap


def _write_submission(file: Path, data: Dataset, scores: Array) -> str:
    submission.write(file, submission.header(data.manifest), data.ids("test"), scores)
    return sha256_file(file)


def _fingerprint(data: Dataset, portfolio: Portfolio, members: Members) -> str:
    """Return a hash of the fitted portfolio: its code, the data, and its test scores before any feed."""
    unfed = fuse(data, portfolio, members.predictions)["test"]
    return sha256_json([list(portfolio.members), data.manifest.digest, unfed.hash])
