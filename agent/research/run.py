"""Start a run, or resume it under the data and rules that it began with."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent.record import calls
from agent.record.events import Extension, Start
from agent.record.ledger import Ledger, check_name
from agent.research import declared, frozen_copy, handover, in_flight, inheritance, search_policy, start
from agent.research.clock import Clock
from agent.research.dvc_lab import DvcLab, fork_servers
from agent.research.lab import Lab, Observer
from agent.research.llm.transcript import Replay, Transcript
from agent.research.loop import Loop
from agent.research.playbook import Playbook
from agent.research.providers import Provider
from agent.research.researcher import Researcher
from agent.research.source import PERSON, PLAYBOOK, Source
from agent.workspace import history
from frozen import paths
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.data.presets.presets import resolve
from frozen.data.spec import saved_spec
from frozen.data.spec.fingerprint import fingerprint
from frozen.errors import AssayError, MissingLog
from frozen.files import sha256_json
from frozen.git import head
from frozen.guard import pins
from frozen.guard.jobs import check_machine
from frozen.params import Params, Previous
from frozen.runner import machine
from frozen.training.memory import machine_gigabytes


@dataclass(frozen=True)
class Plan:
    """How far a command takes a run, and from where."""

    sealed: bool = False
    earlier: Ledger | None = None
    """The run that a new one starts from."""
    keeps_to_its_data: bool = False
    """Whether the run reads the spec that it kept, once the user's spec or log has changed."""
    score_previous: Callable[[Ledger, Dataset], Previous | None] = lambda ledger, data: None
    """Scores the test rows with the model of the run that this one started from."""
    declares: Sequence[declared.Entry] = ()
    """Experiments to score in its look. A new run is made of these alone."""


def open_ledger(home: Path, params: Params, name: str | None, source: Source, recurs: bool = False) -> Ledger:
    """Return the ledger of the run that these arguments mean. It is empty for a new run."""
    pins.verify()
    head(home)
    if name is not None:
        return Ledger(home / "runs" / check_name(name))

    spec = resolve(params.dataset, home)
    name = _slug(spec.name)[:60] or "run"
    name = name if source.provider == PLAYBOOK else f"{name}-{source.provider}"
    ledger = Ledger(home / "runs" / check_name(name))
    if ledger.events and (recurs or spec.is_relative()):
        from frozen.data.freeze.windows import test_start

        # A scheduled job repeats one command on a log that grows, and each new test window is a new run.
        start = str(test_start(spec))
        if start != str(ledger.start.manifest.windows["test"].start):
            return Ledger(home / "runs" / check_name(f"{name[:60]}-{_slug(start[:16])}"))
    return ledger


def advance(
    home: Path, ledger: Ledger, params: Params, source: Source, observer: Observer, plan: Plan
) -> None:
    """Take the run from wherever it stands to its submission or, if it is to stay sealed, to its stop."""
    is_extended = _is_extended(ledger, params)
    params = search_policy.apply_rules(_with_the_runs_own_rules(ledger, params))
    if ledger.events and ledger.start.pins != pins.digest() and _has_work_left(ledger, params):
        raise AssayError(how_to_finish(home, ledger))

    copy = None
    if ledger.events and _has_work_left(ledger, params):
        params, copy = _own_data(home, ledger, params, plan.keeps_to_its_data or is_extended, observer)

    # Once the search has stopped there is nothing to ask, so no key is needed.
    provider = None if ledger.stop and not is_extended else source.connect()
    if provider:
        machine.check(params.runner, "a language model writes new ones")
        provider.check()
    starting = (
        plan.declares[0].candidate if plan.declares else Candidate.from_blocks(home / "blocks", params.model)
    )
    check_machine(starting, params.runner)

    with fork_servers() as servers:
        clock = Clock(servers)
        observer.begin("Freezing the data and training the baseline")
        lab = DvcLab(home, observer.stage, servers=servers)
        lab.prepare(params.dataset, copy, params.runner)
        data = Dataset(lab.folder / paths.DATASET)

        first_line = start.describe(ledger.folder.name, lab, params, source.provider, starting)
        declared.check_data(plan.declares, first_line.manifest)
        if ledger.events:
            start.check_same(ledger.start, first_line, is_finished=not _has_work_left(ledger, params))
        else:
            _take_from_earlier(first_line, ledger, plan.earlier, provider, data)
            starting.save(ledger.shelf)
            _keep_data(home, ledger, first_line, lab)
            clock.charge(first_line)
            ledger.append(first_line)
        declared.record(plan.declares, ledger, params)
        if is_extended:
            ledger.append(Extension(max_experiments=params.search.max_experiments))
        for event in ledger.events:
            observer.event(event, ledger)

        labs: list[Lab] = [lab]
        for number in range(2, 2 if ledger.stop else params.search.parallel + 1):
            labs.append(other := DvcLab(home, observer.stage, servers=servers, number=number))
            other.follow(lab)

        calls_made = ledger.calls + sum(attempt.spent.calls for attempt in in_flight.saved(ledger))
        transcript = Transcript(ledger.folder / calls.FILE, provider, calls_made)
        researcher = _team(transcript, data, params) if provider else Playbook()
        loop = Loop(ledger, labs, params, researcher, transcript, observer, clock)
        loop.search()
        if _has_work_left(ledger, params) and not plan.sealed:
            previous = plan.score_previous(ledger, data)
            try:
                loop.finalize(previous)
            finally:
                if previous and data.schema.feedback and not ledger.finish:  # they may hold test outcomes
                    (home / previous.file).unlink()
            handover.prepare(home, ledger, lab)


def for_submission(ledger: Ledger, own: Params) -> Params:
    """Return the params under which a sealed run goes on: its own data and rules, and this user's limits."""
    begun = ledger.start
    if not ledger.stop and begun.researcher != PERSON:
        raise AssayError(f"the run {begun.name} has not ended its search: repeat its `assay run` command")

    params = own.changed(dataset=begun.dataset, search=ledger.search.model_dump())
    for rule, value in begun.rules.items():
        section, key = rule.split(".")
        if getattr(getattr(params, section), key) != value:
            params = params.changed(**{section: getattr(params, section).changed(**{key: value})})
    return params


def how_to_finish(home: Path, ledger: Ledger) -> str:
    """Return the message for a run that other code began. One judge must decide a whole run."""
    began = ledger.start
    problem = f"runs/{began.name} was begun under other pinned code (Assay {began.version})"
    otherwise = "To start another run with today's code, give a new --name"
    try:
        commit = history.find_commit(home, began.pins, began.commit)
    except AssayError as error:
        return f"{problem}, and {error}. {otherwise}"
    return (
        f"{problem}, which must also finish it: commit or stash your edits, `git switch --detach "
        f"{commit[:12]}`, repeat the `assay run` command, and come back with `git switch -`. {otherwise}"
    )


def _with_the_runs_own_rules(ledger: Ledger, params: Params) -> Params:
    """Return the params with each unnamed rule as the run began with it. Sharing must be asked for."""
    recorded = ledger.start.rules.get("runner.memory_budget_gb") if ledger.events else None
    budget = params.runner.memory_budget_gb or recorded or machine_gigabytes()
    params = params.changed(runner=params.runner.changed(memory_budget_gb=budget))
    if not ledger.events:
        return params
    return params.changed(search=ledger.start.search.model_dump(exclude={"share"}) | params.search.written())


def _keep_data(home: Path, ledger: Ledger, first_line: Start, lab: DvcLab) -> None:
    """Save a new run's spec and its frozen data, and note in its first line what they were made from."""
    with suppress(MissingLog):  # a clone may have only the frozen log, and such a run cannot be exported
        saved_spec.save(resolve(first_line.dataset, home), first_line.manifest, ledger.folder)
    first_line.source = sha256_json(json.loads((lab.folder / paths.SOURCE).read_bytes()))[:16]
    frozen_copy.keep(home, first_line, lab.folder)


def _own_data(
    home: Path, ledger: Ledger, params: Params, whatever_the_spec: bool, observer: Observer
) -> tuple[Params, Path | None]:
    """Return the params under which a run goes on, and its frozen copy if its log or spec has changed."""
    if params.dataset != ledger.start.dataset or not _has_moved(home, ledger):
        return params, None

    copy = frozen_copy.find(home, ledger.start)
    if copy and (whatever_the_spec or frozen_copy.has_rules_of(copy, resolve(params.dataset, home))):
        observer.say("The data has changed since this run began. The run keeps to the copy that it froze.")
        return params, copy
    if whatever_the_spec and (ledger.folder / saved_spec.FILE).exists():
        return params.changed(dataset=os.path.relpath(ledger.folder / saved_spec.FILE, home)), None
    return params, None


def _has_moved(home: Path, ledger: Ledger) -> bool:
    """Return whether the run's own spec, or its log, is no longer as it was."""
    try:
        return sha256_json(fingerprint(resolve(ledger.start.dataset, home)))[:16] != ledger.start.source
    except (AssayError, OSError):
        return True


def _is_extended(ledger: Ledger, params: Params) -> bool:
    """Return whether a larger budget is asked for. If none is named, the run keeps its own."""
    if not ledger.events or "max_experiments" not in params.search.written():
        return False
    asked, budget = params.search.max_experiments, ledger.search.max_experiments
    if asked in (budget, ledger.start.search.max_experiments):
        return False
    if asked < budget or ledger.finish:
        raise start.changed(ledger.start.name, "search.max_experiments", budget, asked)
    return True


def _take_from_earlier(
    first_line: Start,
    ledger: Ledger,
    earlier: Ledger | None,
    provider: Provider | Replay | None,
    data: Dataset,
) -> None:
    if earlier:
        first_line.inherited = inheritance.inherit(earlier, ledger, data.schema)
        first_line.earlier = inheritance.lessons(earlier)
        if provider and earlier.has_shared_values and first_line.search.share != "values":
            raise AssayError(
                f"{earlier.start.name} was made with `search.share: values`, "
                "so its hypotheses and code may quote the "
                "log. To let this run's provider read them, set that again"
            )
    if isinstance(provider, Replay):
        recorded = Ledger(provider.path.parent)  # its hints were in the transcript's prompts
        first_line.earlier = recorded.start.earlier if recorded.events else []


def _team(transcript: Transcript, data: Dataset, params: Params) -> Researcher:
    # Imported here, since the playbook alone needs neither pandas nor SciPy.
    from agent.research.analysis.analyst import Analyst
    from agent.research.llm.researcher import LanguageModel
    from agent.research.turns import TakingTurns

    analyst = Analyst(data, params.runner, params.search.share == "values")
    return TakingTurns(LanguageModel(transcript, analyst))


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")


def _has_work_left(ledger: Ledger, params: Params) -> bool:
    if not ledger.finish:
        return True
    return ledger.finish.final.look is None and params.finalize.further_look
