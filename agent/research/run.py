"""Start a run, or resume it under the data and rules that it began with."""

import re
import time
from pathlib import Path

from agent.record import calls
from agent.record.events import Hint, Stop
from agent.record.ledger import Ledger, check_name
from agent.research import policy, start
from agent.research.dvc_lab import DvcLab
from agent.research.lab import Observer
from agent.research.llm.transcript import Replay, Transcript
from agent.research.loop import Loop
from agent.research.playbook import Playbook
from agent.research.researcher import Researcher
from agent.research.source import PLAYBOOK, Source
from agent.workspace import history
from agent.workspace.git import head
from frozen import paths
from frozen.candidate import Candidate
from frozen.data.presets import resolve
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.guard.jobs import check_machine
from frozen.params import Params


def open_ledger(home: Path, params: Params, name: str | None, source: Source) -> Ledger:
    """The ledger of the run that these arguments mean. It is empty for a new run."""
    pins.verify()
    head(home)
    spec = resolve(params.dataset, home)
    if name is not None:
        return Ledger(home / "runs" / check_name(name))

    name = _slug(spec.name)[:60] or "run"
    name = name if source.provider == PLAYBOOK else f"{name}-{source.provider}"
    ledger = Ledger(home / "runs" / check_name(name))
    if ledger.events and spec.is_relative():
        from frozen.data.windows import test_start

        # A scheduled job repeats one command on a log that grows, and each new test window is a new run.
        start = str(test_start(spec))
        if start != ledger.start.manifest.windows["test"].start:
            return Ledger(home / "runs" / check_name(f"{name[:60]}-{_slug(start[:16])}"))
    return ledger


def advance(home: Path, ledger: Ledger, params: Params, source: Source, observer: Observer) -> None:
    """Take the run from wherever it stands to its submission."""
    began = time.monotonic()
    params = policy.apply_rules(params)
    if ledger.events and ledger.start.pins != pins.digest() and _has_work_left(ledger, params):
        raise AssayError(how_to_finish(home, ledger))

    # Once the search has stopped there is nothing to ask, so no key is needed.
    provider = None if ledger.all(Stop) else source.connect()
    if provider:
        provider.check()
    starting = Candidate.from_blocks(home / "blocks", params.model)
    check_machine(starting, params.runner)

    observer.begin("Freezing the data and training the baseline")
    lab = DvcLab(home, observer.stage)
    lab.prepare(params.dataset)

    first_line = start.describe(ledger.folder.name, lab, params, source.provider, starting)
    if ledger.events:
        start.check_same(ledger.start, first_line)
    else:
        if isinstance(provider, Replay):
            first_line.earlier = _hints_beside(provider.path)
        starting.save(ledger.shelf)
        first_line.seconds = round(time.monotonic() - began, 1)
        ledger.append(first_line)
    for event in ledger.events:
        observer.event(event, ledger)

    transcript = Transcript(ledger.folder / calls.FILE, provider, ledger.calls)
    researcher = _team(transcript, lab, params) if provider else Playbook()
    loop = Loop(ledger, lab, params, researcher, transcript, observer)
    loop.search()
    if _has_work_left(ledger, params):
        loop.finalize()


def how_to_finish(home: Path, ledger: Ledger) -> str:
    """For a run that other code began. One judge must decide a whole run, so that code must end it."""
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


def _team(transcript: Transcript, lab: DvcLab, params: Params) -> Researcher:
    # Imported here, since the playbook alone needs neither pandas nor SciPy.
    from agent.research.analysis.analyst import Analyst
    from agent.research.llm.researcher import LanguageModel
    from agent.research.team import Team
    from frozen.data.dataset import Dataset

    analyst = Analyst(Dataset(lab.folder / paths.DATASET), params.runner, params.search.share == "values")
    return Team(LanguageModel(transcript, analyst))


def _hints_beside(transcript: Path) -> list[Hint]:
    """The hints that were in a transcript's prompts."""
    recorded = Ledger(transcript.parent)
    return recorded.start.earlier if recorded.events else []


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")


def _has_work_left(ledger: Ledger, params: Params) -> bool:
    if not ledger.finish:
        return True
    return ledger.finish.final.look is None and params.finalize.further_look
