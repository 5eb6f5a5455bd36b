"""What the report shows, counted and arranged from the ledger. The templates only lay it out."""

from collections.abc import Iterable
from dataclasses import dataclass

from agent.present.report.scale import Scale
from agent.record.diff import diff
from agent.record.events import Experiment, Intervention, Lesson, Rejection, Step
from agent.record.ledger import Ledger
from agent.record.stored import Comparison
from frozen.errors import AssayError
from frozen.params import BASELINE

DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True)
class Node:
    experiment: Experiment | None
    """None for the baseline, which is the root."""
    branches: list[list["Node"]]


class Run:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        attempts = ledger.all(Experiment)
        self.final = ledger.finish.final if ledger.finish else None
        self.stop = ledger.stop

        self.named = {attempt.name: attempt for attempt in attempts}
        self.of_candidate = {attempt.candidate: attempt for attempt in attempts}
        self.lessons = {lesson.experiment: lesson.text for lesson in ledger.all(Lesson)}
        self.scored = [experiment for experiment in ledger.experiments if experiment.result.against]
        self.refused = [attempt for attempt in attempts if not attempt.result.against]
        self.rejections = ledger.all(Rejection)

        self.repairs = sum(attempt.repair > 0 for attempt in attempts)
        self.interventions = len(ledger.all(Intervention))
        self.calls = ledger.calls
        on_gpu = [step for step in ledger.all(Step) if step.settings.runner.device == "cuda"]
        self.gpu_hours = sum(step.seconds for step in on_gpu) / 3600
        self.unconfined = any(step.result.unconfined for step in ledger.all(Step))

    def line(self, experiment: Experiment | None = None) -> list[Node]:
        """The search tree from here down. The longest line of descent stays straight, and the
        others branch off it, so that a deep search does not indent its way off the page.
        """
        name = experiment.name if experiment else BASELINE
        lines = [self.line(child) for child in self._ledger.experiments if child.notes.parent == name]
        longest = max(lines, key=len, default=[])
        return [Node(experiment, [line for line in lines if line is not longest]), *longest]

    def changes(self, experiment: Experiment) -> list[tuple[str, str]] | None:
        """The kind and text of each line of its diff. None if a stored candidate is lost or edited."""
        parent = self.named.get(experiment.notes.parent)
        before = parent.candidate if parent else self._ledger.start.candidate
        try:
            text = diff(self._ledger.candidate(before), self._ledger.candidate(experiment.candidate))
        except AssayError:
            return None
        return [
            ("file", line[4:]) if line.startswith("+++ ") else (DIFF_LINES.get(line[:1], "same"), line)
            for line in text.splitlines()
            if not line.startswith("--- ")
        ]


def axis(gains: Iterable[Comparison]) -> Scale:
    """In percent of a chart's width, so that it fits any screen with its text at full size."""
    return Scale([0, *(end for gain in gains for end in (gain.low, gain.high))], 2, 98, ticks=5)
