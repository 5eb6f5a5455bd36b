"""DVC's experiments as git has them: those that were made here, and those that were pulled."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frozen import paths
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.files import parse_yaml
from frozen.git import git, git_bytes
from frozen.guard import pins
from frozen.records.judgement import Judgement

REFS = "refs/exps/??/*/*"
"""DVC keeps its queue and its stashes beside these."""


@dataclass(frozen=True)
class DvcExperiment:
    home: Path
    ref: str

    @property
    def name(self) -> str:
        return self.ref.rpartition("/")[2]

    def read(self, file: str | Path) -> bytes:
        return git_bytes(self.home, "cat-file", "blob", f"{self.ref}:{Path(file).as_posix()}")

    def params(self) -> Any:
        return parse_yaml(self.read("params.yaml"), f"params.yaml of {self.name}")

    def judgement(self) -> Judgement:
        try:
            return Judgement.model_validate_json(self.read(paths.JUDGEMENT))
        except (AssayError, ValueError):
            raise AssayError(f"the experiment {self.name} did not run as far as the judge") from None

    def candidate(self) -> Candidate:
        def text_of(name: str) -> str | None:
            with suppress(AssayError):
                return self.read(f"blocks/{name}.py").decode("utf-8-sig").replace("\r\n", "\n")
            return None

        return Candidate.from_texts(text_of, self.params().get("model", {}))

    def pins(self) -> str:
        return pins.digest_of(json.loads(self.read(pins.MANIFEST)))

    def author(self) -> str:
        return git(self.home, "log", "-1", "--format=%an", self.ref)


def every(home: Path) -> list[DvcExperiment]:
    """Return the experiments of all commits, the latest first."""
    refs = git(home, "for-each-ref", "--sort=-committerdate", "--format=%(refname)", REFS, check=False)
    return [DvcExperiment(home, ref) for ref in refs.split()]


def named(home: Path, name: str) -> DvcExperiment | None:
    return next((each for each in every(home) if each.name == name), None)


def unknown(name: str) -> AssayError:
    return AssayError(
        f"there is no experiment named {name!r} here. `dvc exp list --all-commits` lists them, "
        "`dvc exp pull` brings a colleague's, and `assay restore` a run's"
    )
