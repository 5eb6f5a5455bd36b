"""A run folder, the durable record. All that the agent knows is derived from its ledger."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from agent.record.events import (
    EVENT,
    AnyEvent,
    Change,
    Declaration,
    Event,
    Experiment,
    Extension,
    Finish,
    Intervention,
    Lesson,
    Rejection,
    Start,
    Step,
    Stop,
)
from agent.record.migrations import FORMAT, migrate
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.files import append_line, read_lines, sha256_json, sha256_text
from frozen.params import Search
from frozen.records.comparison import judged
from frozen.records.decision import decision_of
from frozen.records.final import Decision, Resources
from frozen.records.portfolio import Portfolio

E = TypeVar("E", bound=Event)
FILE = "ledger.jsonl"


class NoSuchRun(AssayError):
    """Unlike a run that is damaged, this may mean that the name is something else's."""


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.shelf = folder / "candidates"
        self.events: list[AnyEvent] = []
        self._chain = ""
        for number, line in enumerate(read_lines(folder / FILE), 1):
            self._read(line, f"{folder / FILE} line {number}")

    def append(self, event: AnyEvent) -> None:
        """Write a line with its time, and a hash of itself and of all before it, so that an edit shows."""
        fields = event.model_dump(mode="json") | {"written": datetime.now(UTC).isoformat()}
        chain = sha256_json([self._chain, fields])[:16]
        append_line(self.folder / FILE, json.dumps({"kind": event.kind, **fields, "chain": chain}))
        self._chain = chain
        self.events.append(event)

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def candidate(self, name: str) -> Candidate:
        return Candidate.load(self.shelf / name)

    @property
    def start(self) -> Start:
        return self.all(Start)[0]

    @property
    def search(self) -> Search:
        """The stop rule and the budgets as they stand."""
        budgets = [self.start.search.max_experiments, *(each.max_experiments for each in self.all(Extension))]
        return self.start.search.model_copy(update={"max_experiments": budgets[-1]})

    @property
    def stop(self) -> Stop | None:
        last = next((event for event in reversed(self.events) if isinstance(event, Stop | Extension)), None)
        return last if isinstance(last, Stop) else None

    @property
    def finish(self) -> Finish | None:
        return next(reversed(self.all(Finish)), None)

    @property
    def decision(self) -> Decision | None:
        """None until the run has made its submission."""
        return decision_of(self.finish.final, self.start.manifest) if self.finish else None

    @property
    def experiments(self) -> list[Experiment]:
        """The last attempt of each."""
        return list({experiment.number: experiment for experiment in self.all(Experiment)}.values())

    @property
    def tried(self) -> list[str]:
        """Every candidate that is known to have been judged on its validation rows, in order."""
        own = (each.candidate for each in self.all(Experiment) if each.result.valid)
        return list(dict.fromkeys([*self.start.tried, *own]))

    @property
    def tries(self) -> int:
        return max(len(self.tried), self.finish.tries if self.finish else 0)

    @property
    def tried_elsewhere(self) -> int:
        """How many of those were judged by hand or by other runs, and are not in this ledger."""
        return self.tries - len({each.candidate for each in self.all(Experiment) if each.result.valid})

    @property
    def declared(self) -> dict[str, str]:
        """The candidate of each experiment that `assay submit --with` has named."""
        return {name: each for event in self.all(Declaration) for name, each in event.candidates.items()}

    @property
    def steps(self) -> list[Experiment | Finish]:
        """Everything that was a DVC experiment."""
        return [*self.all(Experiment), *self.all(Finish)[-1:]]

    @property
    def ranked(self) -> list[Experiment]:
        """The experiments that can be built on, champion first."""
        eligible = [each for each in self.experiments if each.result.transfer is not None]
        return sorted(eligible, key=lambda each: (-(each.result.transfer or 0), each.candidate))

    @property
    def champion(self) -> Experiment | None:
        return next(iter(self.ranked), None)

    @property
    def portfolio(self) -> Portfolio | None:
        if self.finish:
            return self.finish.final.portfolio
        return next((each.portfolio for each in reversed(self.experiments) if each.portfolio), None)

    @property
    def added(self) -> dict[str, float]:
        """By each scored experiment's name, how far it raised the portfolio above its best so far."""
        added, best = {}, judged(self.start.yardsticks.valid["fm"])
        for experiment in self.experiments:
            if experiment.portfolio and experiment.result.valid:
                score = judged(experiment.portfolio.cross_validated)
                added[experiment.name] = score - best
                best = max(best, score)
        return added

    @property
    def lessons(self) -> dict[str, str]:
        """What a language model took from its experiments, by their names."""
        found = {lesson.experiment: lesson.text for lesson in self.all(Lesson)}
        for event in self.events:
            found |= event.lessons if isinstance(event, Experiment | Rejection) else {}
        return found

    def resources(self, *coming: AnyEvent) -> Resources:
        """Return what the run has used, with any lines that are about to be written."""
        events = [*self.events, *coming]
        on_gpu = (each for each in events if isinstance(each, Step) and each.settings.runner.device == "cuda")
        return Resources(
            tokens=sum(each.tokens for each in events),
            wall_seconds=round(sum(each.seconds for each in events), 1),
            cpu_seconds=round(sum(each.cpu_seconds for each in events), 1),
            gpu_hours=round(sum(each.seconds for each in on_gpu) / 3600, 4),
            interventions=len(self.all(Intervention)),
        )

    @property
    def has_shared_values(self) -> bool:
        """If so, what its language model wrote may quote the log."""
        inherited = self.start.inherited
        shares = self.start.search.share == "values" and self.start.researcher not in ("playbook", "person")
        return shares or bool(inherited and inherited.has_shared_values)

    @property
    def model_written(self) -> set[str]:
        """The SHA-256 of each block that first appeared as a language model's new code."""
        inherited = self.start.inherited
        written, seen = set(inherited.model_written if inherited else []), set[str]()
        for experiment in self.all(Experiment):
            digests = set(map(sha256_text, self.candidate(experiment.candidate).blocks.values()))
            written |= digests - seen if experiment.change == Change.NEW_CODE else set()
            seen |= digests
        return written

    @property
    def seconds(self) -> float:
        return sum(event.seconds for event in self.events)

    @property
    def tokens(self) -> int:
        return sum(event.tokens for event in self.events)

    @property
    def calls(self) -> int:
        return sum(event.calls for event in self.events)

    def _read(self, line: bytes, place: str) -> None:
        try:
            fields = json.loads(line)
            chain = fields.pop("chain")
            written_in = self.start.format if self.events else fields["format"]
            if written_in > FORMAT:
                raise AssayError(f"{place}: format {written_in} needs a newer Assay")
            event = EVENT.validate_python(migrate(fields, written_in))
        except (ValueError, LookupError, AttributeError, TypeError):
            raise AssayError(f"{place} is damaged") from None
        if chain != sha256_json([self._chain, fields])[:16]:
            raise AssayError(f"{place} was edited, or a line before it was removed")
        self._chain = chain
        self.events.append(event)


def check_name(name: str) -> str:
    """Return the name if it can be a folder's, and part of each experiment's git ref."""
    is_plain = re.fullmatch(r"[A-Za-z0-9][\w-]*(\.[\w-]+)*", name, re.ASCII)
    if not is_plain or len(name) > 80 or name == "published":
        raise AssayError(f"{name!r} cannot name a run: use up to 80 letters, digits, dashes and underscores")
    return name


def open_run(home: Path, name: str | None) -> Ledger:
    """Return a run by name or folder. With no name, the one that was written to last."""
    if name is None:
        folders = sorted((file.parent for file in home.glob(f"runs/*/{FILE}")), key=recency, reverse=True)
    else:
        folders = [home / "runs" / name, home / "runs/published" / name, Path(name)]

    for folder in folders:
        ledger = Ledger(folder)
        if ledger.events:
            return ledger
    if name is None:
        raise NoSuchRun("no run yet: start with `assay run`")
    raise NoSuchRun(f"no run named {name} in {home / 'runs'}")


def recency(folder: Path) -> tuple[str, str, float, str]:
    """Return a key that sorts runs by their ledgers' last lines. File times do not survive a copy.

    Before Assay 0.3.0 lines had no time. Such runs go by their test windows, and then by their looks.
    A damaged line is passed over, so that a damaged latest run is reported, and no older one takes its place.
    """
    written, test_end, look = "", "", math.inf
    for line in read_lines(folder / FILE):
        with suppress(ValueError, LookupError, AttributeError, TypeError):
            fields = json.loads(line)
            written = str(fields.get("written", written))
            if fields["kind"] == "start":
                test_end = str(fields["manifest"]["windows"]["test"]["end"])
            elif fields["kind"] == "finish":
                look = float(fields["final"]["look"] or math.inf)
    return written, test_end, look, folder.name


def readable_runs(home: Path) -> Iterator[Ledger]:
    """Yield the workspace's own runs, passing over any that is damaged."""
    for file in sorted(home.glob(f"runs/*/{FILE}")):
        try:
            ledger = Ledger(file.parent)
        except AssayError:
            continue
        if ledger.events:
            yield ledger
