"""The params.yaml that each step of a run gets: the user's own settings, and what the search decides."""

from agent.record.events import Change
from agent.record.ledger import Ledger
from agent.research import search_policy
from agent.research.researcher import Proposal
from agent.research.source import PLAYBOOK
from frozen.candidate import Candidate
from frozen.judge.looks import tried
from frozen.params import BASELINE, Finalize, Judge, Notes, Params, Previous


def for_experiment(own: Params, ledger: Ledger, proposal: Proposal, in_flight: list[str]) -> Params:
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
    tries = tried.place_of(proposal.candidate.hash, [*ledger.tried, *in_flight])
    judge = _own_judge(own).changed(control=parent.candidate if parent else BASELINE, tries=tries)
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
        champion.settings.judge.model_dump(
            include={"control", "champion", "race", "tries"}, exclude_none=True
        )
        if champion
        else {}
    )
    params = _params(own, ledger, candidate, notes, _own_judge(own).changed(**{"control": BASELINE} | rivals))

    hashes = [model.hash for model in reference]
    shown = [] if ledger.search.effort == "quick" else hashes
    finalize = Finalize(reference=shown).changed(**own.finalize.written()).changed(submit=True)
    if previous:
        finalize = finalize.changed(previous=previous.written())
    declared = ledger.declared
    if declared:
        finalize = finalize.changed(candidates=declared)
    members = list(dict.fromkeys([*declared.values(), *params.ensemble.members]))
    ensemble = params.ensemble.changed(members=members or hashes)
    return params.changed(ensemble=ensemble, finalize=finalize)


def _own_judge(own: Params) -> Judge:
    """Return the user's settings, without what params.yaml may still say of one earlier experiment."""
    return Judge(**own.judge.model_dump(include={"select_on", "max_jump"}, exclude_unset=True))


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
