"""What the report shows, counted and arranged from the ledger. The templates only lay it out."""

from dataclasses import dataclass

from agent.record.diff import diff
from agent.record.events import Change, Experiment, Rejection
from agent.record.ledger import Ledger
from frozen.errors import AssayError
from frozen.params import BASELINE
from frozen.records.insights import Segment, read_insights
from frozen.refusal import Verdict

DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}
SEGMENTS_AT_EACH_END = 5
VERDICTS = {
    Verdict.CONFIRMED: "It beats its parent in most windows, with a probability of 0.99 or more.",
    Verdict.PROMISING: "It beats its parent with a probability of at least 0.80. That is only a lead.",
    Verdict.INCONCLUSIVE: "The data cannot tell it from its parent.",
    Verdict.WORSE: "It loses to its parent with a probability of at least 0.95.",
    Verdict.DROPPED: "It was far behind the champion on a sample of users, so it got no more rows.",
    Verdict.NO_OP: "It has its parent's code, or ranks every list as its parent does.",
    Verdict.LEAK: "It reached for an outcome or a later row, or made a jump that nothing explains.",
    Verdict.INVALID: "It crashed, broke a limit or broke the contract.",
}


@dataclass(frozen=True)
class Node:
    experiment: Experiment | None
    """None for the baseline, which is the root."""
    branches: list[list["Node"]]


class Run:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        attempts = ledger.all(Experiment)
        self.final = ledger.finish.final.leading if ledger.finish else None
        self.stop = ledger.stop
        self.insights = read_insights(ledger.folder) if self.final else None

        self.named = {attempt.name: attempt for attempt in attempts}
        self.of_candidate = {attempt.candidate: attempt for attempt in attempts}
        self.lessons = ledger.lessons
        self.scored = [experiment for experiment in ledger.experiments if experiment.result.against]
        self.refused = [attempt for attempt in attempts if not attempt.result.against]
        self.rejections = ledger.all(Rejection)

        self.elsewhere = ledger.tried_elsewhere
        self.repairs = sum(attempt.repair > 0 for attempt in attempts)
        self.calls = ledger.calls

    @staticmethod
    def maker(experiment: Experiment) -> str:
        """Return who made the experiment, or nothing if it was this run's language model."""
        origin = experiment.notes.origin
        if experiment.change is Change.STARTING_BLOCKS:
            return "whoever set up the workspace"
        if experiment.change is Change.DECLARED:
            return experiment.author or ("a person" if origin == "person" else origin.partition(":")[0])
        return "the playbook" if experiment.move else ""

    def line(self, experiment: Experiment | None = None) -> list[Node]:
        """Return the search tree from this experiment down, as its longest line of descent.

        The other lines branch off it, so that a deep search does not indent its way off the page.
        """
        name = experiment.name if experiment else BASELINE
        lines = [self.line(child) for child in self._ledger.experiments if child.notes.parent == name]
        longest = max(lines, key=len, default=[])
        return [Node(experiment, [line for line in lines if line is not longest]), *longest]

    def changes(self, before: str, experiment: Experiment) -> list[tuple[str, str]] | None:
        """Return the kind and text of each line of its diff. None if a stored candidate is lost or edited."""
        try:
            text = diff(self._ledger.candidate(before), self._ledger.candidate(experiment.candidate))
        except AssayError:
            return None
        return [
            ("file", line[4:]) if line.startswith("+++ ") else (DIFF_LINES.get(line[:1], "same"), line)
            for line in text.splitlines()
            if not line.startswith("--- ")
        ]

    @staticmethod
    def ends(segments: list[Segment]) -> list[Segment]:
        """Return the segments that gain most, and those that gain least."""
        parts = sorted(segments, key=lambda part: -part.gain)
        return parts[:SEGMENTS_AT_EACH_END] + parts[SEGMENTS_AT_EACH_END:][-SEGMENTS_AT_EACH_END:]

    def written(self) -> list[Experiment]:
        """Return the experiments whose new code or formulas some member of the portfolio builds on."""
        members = self.final.portfolio.members if self.final else {}
        names = {each.name for each in self._ledger.experiments if each.candidate in members}
        for experiment in reversed(self._ledger.experiments):
            if experiment.name in names and experiment.change is not Change.LIBRARY_MODEL:
                names.add(experiment.notes.parent)
        by_a_model = (Change.NEW_CODE, Change.EXPRESSIONS)
        return [each for each in self.scored if each.name in names and each.change in by_a_model]

    def why_the_champion_is_missing(self) -> str:
        """Return why the portfolio lacks the champion, or nothing if it is a member."""
        champion, portfolio = self._ledger.champion, self._ledger.portfolio
        if not (champion and portfolio) or champion.candidate in portfolio.members:
            return ""
        if self.final and champion.candidate in self.final.dropped:
            return f"it was left out of the test: {self.final.dropped[champion.candidate].splitlines()[0]}"
        if portfolio.spares:
            return "the blend was chosen again from the candidates that spare the guardrails"

        correlations = portfolio.correlations.get(champion.candidate, {})
        closest = max((correlations.get(member, 0) for member in portfolio.members), default=0)
        return f"it adds too little to the members, with one of which its scores correlate {closest:.2f}"
