"""What the loop needs from the world around it: somewhere to run a candidate, and someone to tell."""

from pathlib import Path
from typing import Protocol

from agent.record.events import AnyEvent
from agent.record.ledger import Ledger
from frozen.candidate import Candidate
from frozen.params import Params
from frozen.records.final import Final
from frozen.records.judgement import Judgement
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.records.yardsticks import Yardsticks


class Lab(Protocol):
    """Runs the pipeline. The other methods give the results of the latest run."""

    home: Path

    def run(self, name: str, candidate: Candidate, params: Params) -> None: ...

    def stop(self) -> None:
        """End any experiment that is running, from another thread."""

    def manifest(self) -> Manifest: ...

    def yardsticks(self) -> Yardsticks: ...

    def judgement(self) -> Judgement: ...

    def portfolio(self) -> Portfolio | None: ...

    def final(self) -> Final: ...

    def copy_submission(self, folder: Path) -> None:
        """Copy the submission, final.json and the fitted models."""


class Observer(Protocol):
    def begin(self, task: str) -> None: ...

    def stage(self, name: str) -> None: ...

    def say(self, text: str, /) -> None: ...

    def event(self, event: AnyEvent, ledger: Ledger) -> None: ...
