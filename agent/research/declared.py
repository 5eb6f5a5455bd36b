"""`assay submit --with`: DVC experiments that join a run as they were judged, and are scored in its look."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.record.events import Change, Declaration, Experiment, Stop, StopCause
from agent.record.ledger import Ledger, check_name
from agent.record.migrations import without_retired
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.git import IDENTITY
from frozen.guard import pins
from frozen.params import BASELINE, Ensemble, Finalize, Params, parse_params
from frozen.records.judgement import Judgement
from frozen.records.manifest import Manifest
from frozen.training import candidate_store, dvc_experiments

MOST = 20


@dataclass(frozen=True)
class Entry:
    name: str
    candidate: Candidate
    params: Params
    result: Judgement
    author: str = ""


def find(home: Path, names: Sequence[str], ledger: Ledger | None) -> list[Entry]:
    """Return the named experiments, or raise with the reason why one cannot be submitted."""
    if len(set(names)) > MOST:
        raise AssayError(f"one look may score at most {MOST} experiments, or it would be a search")
    own = {each.name: each for each in ledger.all(Experiment)} if ledger else {}
    entries = []
    for name in dict.fromkeys(names):
        if ledger and name in own:
            entry = Entry(name, ledger.candidate(own[name].candidate), own[name].settings, own[name].result)
        else:
            entry = _from_dvc(home, name)
        if not entry.result.valid:
            cause = entry.result.reason.partition("\n")[0]
            raise AssayError(f"the experiment {name} was refused as `{entry.result.verdict}`: {cause}")
        entries.append(entry)
    return entries


def check_data(entries: Sequence[Entry], manifest: Manifest) -> None:
    for entry in entries:
        if entry.result.data != manifest.digest:
            raise AssayError(
                f"the experiment {entry.name} was made on other data ({entry.params.dataset}, as it was "
                f"then) than this run's ({manifest.name}). {_run_it_again(entry.name)}"
            )


def record(entries: Sequence[Entry], ledger: Ledger, params: Params) -> None:
    """Add the experiments to the ledger, with all that `verify` needs. A run with no search stops here."""
    for entry in entries:
        if entry.name not in {each.name for each in ledger.all(Experiment)}:
            judge = entry.params.judge
            rivals = [name for name in (judge.control, judge.champion) if name and name != BASELINE]
            for candidate in (entry.candidate, *map(candidate_store.find, rivals)):
                candidate.save(ledger.shelf)
            ledger.append(_as_event(entry, ledger, params))

    new = {entry.name: entry.candidate.hash for entry in entries if entry.name not in ledger.declared}
    if new:
        ledger.append(Declaration(candidates=new))
    if entries and not ledger.stop:
        ledger.append(Stop(cause=StopCause.DECLARED, reason="it is made of the experiments that were named"))


def _from_dvc(home: Path, name: str) -> Entry:
    experiment = dvc_experiments.named(home, name)
    if experiment is None:
        raise dvc_experiments.unknown(name)
    try:
        check_name(name)
    except AssayError:
        raise AssayError(
            f"give {name!r} a name of letters, digits and dashes with `dvc exp rename`"
        ) from None
    if experiment.pins() != pins.digest():
        raise AssayError(f"the experiment {name} was made under other pinned code. {_run_it_again(name)}")

    result, author = experiment.judgement(), experiment.author()
    params = candidate_store.with_hashes(parse_params(without_retired(experiment.params())))
    candidate = candidate_store.find(result.candidate) if result.valid else experiment.candidate()
    return Entry(name, candidate, params, result, "" if author == IDENTITY["user.name"] else author)


def _as_event(entry: Entry, ledger: Ledger, own: Params) -> Experiment:
    judge, by_candidate = entry.params.judge, {each.candidate: each.name for each in ledger.experiments}
    params = entry.params.changed(
        dataset=own.dataset,
        experiment=entry.params.experiment.changed(parent=by_candidate.get(judge.control, BASELINE)),
        judge=judge.changed(tries=entry.result.tries),
        ensemble=Ensemble(members=[]),
        finalize=Finalize(submit=False),
    )
    return Experiment(
        name=entry.name,
        params=params.written(),
        result=entry.result,
        number=len(ledger.experiments) + 1,
        repair=0,
        move="",
        change=Change.DECLARED,
        bottleneck="",
        portfolio=None,
        author=entry.author if params.experiment.origin == "person" else "",
    )


def _run_it_again(name: str) -> str:
    return f"To make it again, type `assay adopt {name}` and `dvc exp run`"
