"""A language model and the playbook, taking turns, so that a key adds to what a run finds without one."""

from agent.record.events import Change, Experiment, Rejection
from agent.record.ledger import Ledger
from agent.research import search_policy
from agent.research.playbook import Playbook
from agent.research.researcher import Exhausted, Lead, Proposal, Researcher

REFUSALS_THAT_END_A_TURN = 2
NOT_THE_MODELS = (Change.STARTING_BLOCKS, Change.INHERITED)


class TakingTurns:
    def __init__(self, model: Researcher) -> None:
        self._model = model

    def propose(self, ledger: Ledger, lead: Lead) -> Proposal | Rejection:
        if _is_the_playbooks_turn(ledger):
            try:
                return Playbook().propose(ledger, lead)
            except Exhausted:
                pass
        return self._model.propose(ledger, lead)

    def repair(self, ledger: Ledger, failed: Proposal, reason: str) -> Proposal | Rejection | None:
        return None if failed.move else self._model.repair(ledger, failed, reason)

    def reflect(self, ledger: Ledger, experiment: Experiment) -> str | None:
        is_the_models = not experiment.move and experiment.change not in NOT_THE_MODELS
        return self._model.reflect(ledger, experiment) if is_the_models else None


def _is_the_playbooks_turn(ledger: Ledger) -> bool:
    """Return whether the playbook proposes next.

    It opens with the scan, and the model follows. Then each goes on while it adds to the portfolio.
    """
    experiments = ledger.experiments
    if len(experiments) <= 1 or search_policy.refusals_in_a_row(ledger) >= REFUSALS_THAT_END_A_TURN:
        return True
    if len(experiments) == 2 or experiments[-1].change is Change.INHERITED:
        return False
    has_added = ledger.added.get(experiments[-1].name, 0) > ledger.start.search.epsilon
    was_the_playbooks = bool(experiments[-1].move)
    return has_added if was_the_playbooks else not has_added
