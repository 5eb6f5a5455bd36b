"""Other experiments' candidates, found by hash.

DVC's dependencies are static, so params name a control and the portfolio's members by content.
"""

from pathlib import Path

from frozen import paths
from frozen.candidate import Candidate
from frozen.errors import AssayError

FOLDER = Path("runs/.shelf/candidates")
SEARCHED = ("runs/*/candidates", "runs/published/*/candidates", ".assay/store/candidates")
"""The last is where Assay 0.2.0 stored them."""


def add(candidate: Candidate) -> None:
    candidate.save(paths.home() / FOLDER)


def has(name: str) -> bool:
    return bool(_folders(name))


def find(name: str) -> Candidate:
    """Return the candidate with this hash, from the shelf or from any run folder."""
    for folder in _folders(name):
        return Candidate.load(folder)
    raise AssayError(f"the candidate {name} is in no run folder here, and no experiment here has judged it")


def _folders(name: str) -> list[Path]:
    home = paths.home()
    return [file.parent for place in SEARCHED for file in sorted(home.glob(f"{place}/{name}/params.json"))]
