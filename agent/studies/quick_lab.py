"""The pipeline's stages in this process, with no DVC, so that a study can afford many runs.

It skips the guard's checks, which the library's blocks pass.
"""

from pathlib import Path

from frozen.baselines import baselines
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import Spec
from frozen.experiment import Experimenter
from frozen.finalize.finalize import finalize
from frozen.params import Params, Runner
from frozen.records.final import Final
from frozen.records.judgement import Judgement
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.records.status import Status
from frozen.records.yardsticks import Yardsticks
from frozen.refusal import Refused
from frozen.runner import jail


class QuickLab:
    """A `Lab`. ASSAY_HOME must name `folder`, which takes the caches and the look."""

    def __init__(self, home: Path, folder: Path, spec: Spec, runner: Runner) -> None:
        self.home, self._folder = home, folder
        freeze(spec, folder / "frozen")
        self.data = Dataset(folder / "frozen")
        self.experimenter = Experimenter(self.data, runner, folder / "baseline")
        baselines.save_all(self.experimenter.queue, folder / "baseline")
        self._judgements: dict[str, Judgement] = {}

    def run(self, name: str, candidate: Candidate, params: Params) -> None:
        if candidate.hash not in self._judgements:  # the submission repeats the champion
            self._judgements[candidate.hash] = self._judged(candidate, params)
        self._judgement = self._judgements[candidate.hash]

        self._portfolio = self.experimenter.ensemble(self._judgement, params)
        if params.finalize.submit:
            self._final = finalize(self.experimenter, self._portfolio, params, self._folder)

    def stop(self) -> None:
        """Its work is in this process, and ends with it."""

    def manifest(self) -> Manifest:
        return self.data.manifest

    def yardsticks(self) -> Yardsticks:
        return baselines.measure_yardsticks(self.data, self._folder / "baseline")

    def judgement(self) -> Judgement:
        return self._judgement

    def portfolio(self) -> Portfolio | None:
        return self._portfolio

    def final(self) -> Final:
        return self._final

    def copy_submission(self, folder: Path) -> None:
        """It is in the lab's own folder already."""

    def _judged(self, candidate: Candidate, params: Params) -> Judgement:
        status = Status(candidate=candidate.hash, sandbox=jail.level())
        try:
            self.experimenter.race(candidate, params.judge)
        except Refused as refused:
            return Judgement.refused(status, refused.refusal)
        return self.experimenter.judge(
            candidate, self.experimenter.validate(candidate, status), status, params
        )
