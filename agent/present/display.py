"""The terminal: a live status where someone is watching, and one line for each step anywhere."""

from types import TracebackType
from typing import Self

from rich.console import Console
from rich.text import Text

from agent.present import lift, summary
from agent.record.events import AnyEvent, Change, Experiment, Extension, Intervention, Rejection, Start, Stop
from agent.record.ledger import Ledger
from agent.record.text import one_line
from frozen.records.comparison import judged
from frozen.records.decision import harmed
from frozen.records.ranking import Ranking
from frozen.refusal import Verdict

COLOURS = {
    Verdict.CONFIRMED: "bold green",
    Verdict.PROMISING: "green",
    Verdict.WORSE: "yellow",
    Verdict.DROPPED: "yellow",
    Verdict.LEAK: "red",
    Verdict.INVALID: "red",
}


class Display:
    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._status = self.console.status("")
        self._task = ""
        self._said: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._status.stop()

    def begin(self, task: str) -> None:
        self._task = one_line(task)
        self._status.update(Text(self._task))
        if self.console.is_terminal:
            self._status.start()

    def stage(self, name: str) -> None:
        self._status.update(Text.assemble(self._task, (f"  {name}", "dim")))

    def say(self, *parts: str | tuple[str, str]) -> None:
        self.console.print(Text.assemble(*parts))

    def event(self, event: AnyEvent, ledger: Ledger) -> None:
        if isinstance(event, Start):
            self._start(event)
        elif isinstance(event, Experiment):
            self._experiment(event, ledger.start.manifest.ranking)
        elif isinstance(event, Rejection):
            self.say((one_line(f"{'not run':>9}: {event.by}. {event.hypothesis}: {event.reason}"), "dim"))
        elif isinstance(event, Intervention):
            self.say("Noted: blocks/ or params.yaml changed. The run goes on from its own candidates.")
        elif isinstance(event, Extension):
            self.say(f"Extended to at most {event.max_experiments} experiments.")
        elif isinstance(event, Stop):
            self.say(f"Stopped: {event.reason}.")

    def summary(self, ledger: Ledger) -> None:
        """Print the result, with the decision last, where it stays in view."""
        self._status.stop()
        findings = summary.findings(ledger, limit=3)
        if findings:
            self.say(("\nWhat it found", "dim"), *(f"\n- {each}" for each in findings))

        rows = [
            (label, row) for label, row in summary.table(ledger) if label != summary.LABELS["fm_averaged"]
        ]
        if rows:
            metric = lift.metric_name(rows[-1][1].valid)
            self.say((f"\n{metric.title() + ' metric':<36}{'validation':>11}{'test':>9}", "dim"))
            for label, row in rows:
                test = f"{row.test[metric]:.4f}" if row.test else "sealed"
                self.say(f"{label:<36}{row.valid[metric]:>11.4f}{test:>9}")

        results = "submission.csv, final.json, " if ledger.finish else ""
        self.say(f"\nFiles are in runs/{ledger.start.name}: report.html, {results}ledger.jsonl")
        self.say((f"Every experiment: {summary.NARROW_VIEW}\n", "dim"))
        for notice in summary.notices(ledger):
            self._notice(notice)
        for line in summary.footnotes(ledger) + summary.exposure(ledger):
            self.say(line)

        self.say((summary.headline(ledger), "bold"))
        if ledger.portfolio and not ledger.finish:
            self.say(f"On validation, its portfolio scores {judged(ledger.portfolio.cross_validated):.4f}.")
        for line in summary.beside_headline(ledger) + summary.with_suspects(ledger):
            self.say(one_line(line, 500))
        if ledger.decision:
            self.say((one_line(summary.advice(ledger.decision), 1000), "bold"))

    def _notice(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self.say(f"Notice: {one_line(notice, 500)}")

    def _start(self, start: Start) -> None:
        data, yardsticks = start.manifest, start.yardsticks
        metric = lift.metric_name(yardsticks.valid["fm"])
        caveat = summary.bracketed(start.caveat)
        self.say(
            (one_line(f"{data.name}{caveat}"), "bold"),
            f": {data.rows:,} rows. Researcher: {start.researcher}.",
        )
        if data.relative_split:
            valid, test = data.windows["valid"], data.windows["test"]
            self.say(
                f"The split means validation from {valid.start}, and test from {test.start} to {test.end}."
            )
        if start.inherited:
            self.say(f"It starts from the run {start.inherited.run}.")
        for notice in data.notices:
            self._notice(notice)
        self.say(one_line(summary.metric(data), 1000))
        self.say(f"The baseline FM scores {yardsticks.valid['fm'][metric]:.4f} on validation.")
        if yardsticks.matches_published is not None:
            match = "matches" if yardsticks.matches_published else "DOES NOT match"
            self.say(f"Its seed 0 {match} the published figure, {data.published_valid}.")
        meaning = "Gain is over the parent, on validation and the folds."
        self.say((f"\n{metric.title()} is on validation. {meaning}", "dim"))
        self.say((f"{'#  ' + metric:>12}     gain  P(gain)  verdict       hypothesis", "dim"))

    def _experiment(self, experiment: Experiment, ranking: Ranking | None) -> None:
        result = experiment.result
        figures = f"{'-':>7}  " * 3
        if result.against:
            control = result.against["control"]
            figures = f"{judged(result.valid):7.4f}  {control.gain:+7.4f}  {control.p_gain:7.2f}  "
        verdict = (f"{result.verdict:<12}  ", COLOURS.get(result.verdict, ""))
        title = "Repaired" if experiment.repair else one_line(experiment.notes.hypothesis)
        if experiment.change is Change.DECLARED:
            title = f"{experiment.name}: {title}"
        self.say(f"{experiment.number:>3}  {figures}", verdict, title)
        for name in harmed(result.guardrails, ranking):
            change = result.guardrails[name]
            self.say(
                (
                    f"{'':5}It harms {name!r}: {change.estimate:+.1%} ({lift.interval(change)})",
                    "dim",
                )
            )
        for notice in result.notices:
            self._notice(notice)
        if result.reason:
            self.say((f"{'':5}{one_line(result.reason, 300)}", "dim"))
        if experiment.change is Change.STARTING_BLOCKS and result.verdict is Verdict.INVALID:
            self.say((f"{'':5}`assay try` shows the whole error.", "dim"))
        if result.unconfined:
            self.say(f"{'':5}Notice: this machine cannot confine blocks, so they ran with your own rights.")
