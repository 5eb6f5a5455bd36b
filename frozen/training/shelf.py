"""Other experiments' candidates, found by hash.

DVC's dependencies are static, so params name a control and the portfolio's members by content.
"""

from pathlib import Path

from frozen import paths
from frozen.candidate import Candidate
from frozen.errors import AssayError

FOLDER = Path(".assay/store/candidates")
SEARCHED = (FOLDER.as_posix(), "runs/*/candidates", "runs/published/*/candidates")


def add(candidate: Candidate) -> None:
    candidate.save(paths.home() / FOLDER)


def find(name: str) -> Candidate:
    """The candidate with this hash, from the shelf or from any run folder."""
    for pattern in SEARCHED:
        for params in sorted(paths.home().glob(f"{pattern}/{name}/params.json")):
            return Candidate.load(params.parent)
    raise AssayError(f"params.yaml names the candidate {name}, which is in no run folder here")
