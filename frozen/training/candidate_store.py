"""Other experiments' candidates, found by hash.

DVC's dependencies are static, so params name a control and the portfolio's members by content.
"""

import re
from contextlib import suppress
from pathlib import Path

from frozen import paths
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.params import BASELINE, HASH, Params
from frozen.training import dvc_experiments

FOLDER = Path("runs/.shelf/candidates")
SEARCHED = ("runs/*/candidates", "runs/published/*/candidates", ".assay/store/candidates")
"""The last is where Assay 0.2.0 stored them."""


def add(candidate: Candidate) -> None:
    candidate.save(paths.home() / FOLDER)


def find(name: str) -> Candidate:
    """Return the candidate with this hash, from the shelf, any run folder or any DVC experiment."""
    for folder in _folders(name):
        return Candidate.load(folder)
    for experiment in dvc_experiments.every(paths.home()):
        with suppress(AssayError, ValueError):
            if experiment.judgement().candidate == name and (found := experiment.candidate()).hash == name:
                add(found)
                return found
    raise AssayError(f"the candidate {name} is in no run folder here, and no experiment here has judged it")


def with_hashes(params: Params) -> Params:
    """Return the params with a candidate's hash wherever they name an experiment."""

    def hashed(name: str) -> str:
        if name == BASELINE or re.fullmatch(HASH, name):
            return name
        experiment = dvc_experiments.named(paths.home(), name)
        if experiment is None:
            raise dvc_experiments.unknown(name)
        judged = experiment.judgement()
        if not judged.valid:
            raise AssayError(f"the experiment {name} has no scores to compare with: it is `{judged.verdict}`")
        return judged.candidate

    judge, ensemble = params.judge, params.ensemble
    named = {key: hashed(name) for key in ("control", "champion") if (name := getattr(judge, key))}
    members = list(map(hashed, ensemble.members))
    return params.model_copy(
        update={
            "judge": judge.model_copy(update=named),
            "ensemble": ensemble.model_copy(update={"members": members}),
        }
    )


def _folders(name: str) -> list[Path]:
    home = paths.home()
    return [file.parent for place in SEARCHED for file in sorted(home.glob(f"{place}/{name}/params.json"))]
