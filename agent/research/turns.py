"""A language model and the playbook. Each experiment goes to whichever has been earning."""

from itertools import takewhile

from agent.record.events import Change, Experiment, RejectedBy, Rejection
from agent.record.ledger import Ledger
from agent.research import search_policy
from agent.research.playbook import Playbook
from agent.research.researcher import Exhausted, Lead, Proposal, Researcher
from frozen.refusal import Verdict

REFUSALS_THAT_END_A_TURN = 2


class TakingTurns:
    def __init__(self, model: Researcher) -> None:
        self._model = model

    def propose(self, ledger: Ledger, lead: Lead) -> Proposal | Rejection:
        has_declined = _has_declined(ledger)
        if has_declined or _is_the_playbooks_turn(ledger):
            try:
                return Playbook().propose(ledger, lead)
            except Exhausted as exhausted:
                if has_declined:
                    raise Exhausted(f"the language model has no idea left, and {exhausted}") from None
        return self._model.propose(ledger, lead)

    def repair(self, ledger: Ledger, failed: Proposal, reason: str) -> Proposal | Rejection | None:
        return None if failed.move else self._model.repair(ledger, failed, reason)


def _has_declined(ledger: Ledger) -> bool:
    """Return whether the model has declined, and no experiment since has given it anything new to go on."""

    def is_news(event: object) -> bool:
        if not isinstance(event, Experiment):
            return False
        return event is ledger.champion or _earned(ledger, event) > ledger.search.epsilon

    since_any_news = takewhile(lambda event: not is_news(event), reversed(ledger.events))
    return any(isinstance(each, Rejection) and each.by is RejectedBy.DECLINED for each in since_any_news)


def _is_the_playbooks_turn(ledger: Ledger) -> bool:
    """Return whether the playbook is next. It opens with the scan, and while neither earns they alternate."""
    experiments = ledger.experiments
    if len(experiments) <= 1 or search_policy.refusals_in_a_row(ledger) >= REFUSALS_THAT_END_A_TURN:
        return True
    of_the_model = [each for each in experiments if each.is_a_language_models]
    if not of_the_model:
        return False

    after_the_scan = [each for each in experiments[2:] if each.move and each.change is not Change.INHERITED]
    model, playbook = (_earning(ledger, each) for each in (of_the_model, after_the_scan))
    return playbook > model if max(model, playbook) > ledger.search.epsilon else not experiments[-1].move


def _earning(ledger: Ledger, experiments: list[Experiment]) -> float:
    """Return a mean of what they earned, in which each counts twice as much as the one before."""
    mean = 0.0
    for experiment in experiments:
        mean = (mean + _earned(ledger, experiment)) / 2
    return mean


def _earned(ledger: Ledger, experiment: Experiment) -> float:
    result = experiment.result
    over_the_best = result.against.get("champion") or result.against.get("control")
    confirmed = over_the_best.gain if over_the_best and result.verdict is Verdict.CONFIRMED else 0
    return max(ledger.added.get(experiment.name, 0), confirmed, 0)
