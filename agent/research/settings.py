"""The params.yaml that each step of a run gets: the user's own settings, and what the search decides."""

from agent.record.events import Change
from agent.record.ledger import Ledger
from agent.research import search_policy
from agent.research.researcher import Proposal
from agent.research.source import PLAYBOOK
from frozen.candidate import Candidate
from frozen.params import BASELINE, Finalize, Judge, Notes, Params, Previous


def for_experiment(own: Params, ledger: Ledger, proposal: Proposal) -> Params:
    parent = proposal.parent
    by_person = proposal.change is Change.STARTING_BLOCKS
    author = PLAYBOOK if proposal.move else ledger.start.researcher
    if ledger.start.inherited and proposal.change is Change.INHERITED:
        author = ledger.start.inherited.run
    notes = Notes(
        hypothesis=proposal.hypothesis,
        parent=parent.name if parent else BASELINE,
        mechanism=proposal.mechanism,
        prediction=proposal.prediction,
        origin="person" if by_person else f"{author}: {proposal.change}",
    )
    judge = own.judge.changed(control=parent.candidate if parent else BASELINE)
    if ledger.champion and ledger.champion is not parent:
        judge = judge.changed(champion=ledger.champion.candidate)
    if search_policy.should_race(ledger, proposal):
        judge = judge.changed(race=proposal.candidate.hash)
    return _params(own, ledger, proposal.candidate, notes, judge)


def for_submission(
    own: Params, ledger: Ledger, candidate: Candidate, reference: list[Candidate], previous: Previous | None
) -> Params:
    """Return the champion's params again, so that all but the last two stages come from the cache."""
    champion = ledger.champion
    notes = Notes(
        hypothesis="The final portfolio",
        parent=champion.name if champion else BASELINE,
        mechanism="",
        prediction=champion.notes.prediction if champion else None,
        origin=ledger.start.researcher,
    )
    rivals = (
        champion.settings.judge.model_dump(include={"control", "champion", "race"}, exclude_none=True)
        if champion
        else {}
    )
    params = _params(own, ledger, candidate, notes, own.judge.changed(**{"control": BASELINE} | rivals))

    hashes = [model.hash for model in reference]
    shown = [] if ledger.search.effort == "quick" else hashes
    finalize = Finalize(reference=shown).changed(**own.finalize.written()).changed(submit=True)
    if previous:
        finalize = finalize.changed(previous=previous.written())
    ensemble = params.ensemble.changed(members=params.ensemble.members or hashes)
    return params.changed(ensemble=ensemble, finalize=finalize)


def _params(own: Params, ledger: Ledger, candidate: Candidate, notes: Notes, judge: Judge) -> Params:
    # A key that dvc.yaml names must be written, even where it has its default.
    return Params(
        dataset=own.dataset,
        experiment=notes,
        model=candidate.params,
        runner=own.runner.changed(seeds=own.runner.seeds),
        judge=judge.changed(select_on=judge.select_on),
        ensemble=own.ensemble.changed(members=search_policy.members(ledger)),
        finalize=Finalize(submit=False),
    )
