"""Best-first search that explores more on a plateau, and the stop rule. Both are functions of the ledger."""

from itertools import accumulate, takewhile

import numpy as np

from agent.record.events import (
    Change,
    Experiment,
    Extension,
    Intervention,
    RejectedBy,
    Rejection,
    Stop,
    StopCause,
)
from agent.record.ledger import Ledger
from agent.research.researcher import Lead, Proposal
from frozen.params import BASELINE, Params
from frozen.refusal import Verdict

MAX_REPAIRS = 2
MAX_REJECTIONS = 4
MAX_MEMBERS = 11
QUICK_IDEAS, QUICK_FOLDS = 3, 1
RACE_FROM_ROWS = 200_000
"""With less history, a race costs about as much as it can save."""
WORTH_EXPLORING = 0.15
"""The least weight in the portfolio of a member that the search may go on from."""
THOROUGH = {"max_experiments": 30, "min_experiments": 12, "patience": 6}
ORGANISERS = {"max_experiments": 50, "min_experiments": 0, "epsilon": 0.002, "patience": 3, "max_hours": 6}


def apply_rules(params: Params) -> Params:
    """Return the params with what `search.effort` and `search.rules` imply, where the user has not said."""
    if params.search.effort == "quick" and params.runner.folds is None:
        params = params.changed(runner=params.runner.changed(folds=QUICK_FOLDS))
    if params.search.rules != "organisers":
        if params.search.effort == "thorough":
            params = params.changed(search=params.search.changed(**(THOROUGH | params.search.written())))
        return params
    search = params.search.changed(**(ORGANISERS | params.search.written()))
    return params.changed(search=search, judge=params.judge.changed(select_on="validation"))


def stop(ledger: Ledger) -> Stop | None:
    """Return why the search should end now, if it should."""
    rules, count = ledger.search, len(ledger.experiments)
    if count >= rules.max_experiments:
        reason = f"the budget of experiments ({rules.max_experiments}) is spent"
        return Stop(cause=StopCause.EXPERIMENTS, reason=reason)

    spent = over_budget(ledger, ledger.tokens, 0)
    if spent and count:
        return spent

    if refusals_in_a_row(ledger) >= MAX_REJECTIONS:
        return Stop(cause=StopCause.REJECTIONS, reason=f"{MAX_REJECTIONS} proposals in a row were refused")

    if _is_enough_for_a_quick_run(ledger):
        return Stop(cause=StopCause.EFFORT, reason="a quick run ends with its first good model, or its third")

    best = _best_so_far(ledger)
    scored = min(_scored_in_this_stretch(ledger), len(best))
    may_stop = count >= rules.min_experiments and scored > rules.patience
    if may_stop and best[-1] - best[-1 - rules.patience] <= rules.epsilon:
        reason = f"the last {rules.patience} scored experiments gained no more than {rules.epsilon}"
        return Stop(cause=StopCause.PLATEAU, reason=reason)
    return None


def over_budget(ledger: Ledger, tokens: int, unrecorded_seconds: float) -> Stop | None:
    rules = ledger.start.search
    if tokens >= rules.max_tokens:
        return Stop(cause=StopCause.TOKENS, reason=f"the budget of {rules.max_tokens:,} tokens is spent")
    if ledger.seconds + unrecorded_seconds >= rules.max_hours * 3600:
        return Stop(cause=StopCause.HOURS, reason=f"the budget of {rules.max_hours:g} hours is spent")
    return None


def should_repair(experiment: Experiment) -> bool:
    """Return whether a refused experiment gets a repair. A quarantined one is for a person to audit."""
    broken = experiment.result.verdict in (Verdict.INVALID, Verdict.LEAK)
    return broken and not experiment.result.quarantined and experiment.repair < MAX_REPAIRS


def should_race(ledger: Ledger, proposal: Proposal) -> bool:
    """Return whether a proposal must first keep up with the champion on a sample of users.

    Other params for the champion's own blocks are seldom far behind, and can use its fitted parts.
    """
    champion = ledger.champion
    if not champion or proposal.change in (Change.STARTING_BLOCKS, Change.INHERITED):
        return False
    is_large = ledger.start.manifest.windows["valid"].history_rows >= RACE_FROM_ROWS
    return is_large and proposal.candidate.blocks != ledger.candidate(champion.candidate).blocks


def exploration_rate(ledger: Ledger) -> float:
    best = _best_so_far(ledger)
    plateau = sum(best[-1] - earlier <= ledger.start.search.epsilon for earlier in best[:-1])
    return min(0.1 + 0.2 * plateau, 0.7)


def lead(ledger: Ledger) -> Lead:
    """Return the next parent: the champion or, when exploring, another member of the portfolio.

    That member is drawn by its weight, and by how little it correlates with the champion.
    """
    champion, portfolio = ledger.champion, ledger.portfolio
    rng = np.random.default_rng(len(ledger.experiments))
    exploring = rng.random() < exploration_rate(ledger)
    if not (champion and exploring and portfolio):
        return Lead(champion, exploring)

    weights = {name: member.weight for name, member in portfolio.members.items()}
    others = [each for each in ledger.ranked[1:] if weights.get(each.candidate, 0) >= WORTH_EXPLORING]
    if not others:
        return Lead(champion, exploring)
    alike = portfolio.correlations.get(champion.candidate, {})
    appeal = np.array([weights[each.candidate] * (1.001 - alike.get(each.candidate, 1)) for each in others])
    return Lead(others[rng.choice(len(others), p=appeal / appeal.sum())], exploring)


def members(ledger: Ledger) -> list[str]:
    """Return the candidates on offer to the ensemble: its present members, then the best of the rest."""
    present = ledger.portfolio.members if ledger.portfolio else {}
    best_first = [experiment.candidate for experiment in ledger.ranked]
    return list(dict.fromkeys([*present, *best_first]))[:MAX_MEMBERS]


def refusals_in_a_row(ledger: Ledger) -> int:
    """Return how many of the latest ideas were refused. An unusable reply is the provider's fault."""
    latest = (event for event in reversed(ledger.events) if not isinstance(event, Intervention))
    rejections = takewhile(lambda event: isinstance(event, Rejection), latest)
    return sum(isinstance(each, Rejection) and each.by != RejectedBy.UNUSABLE_REPLY for each in rejections)


def _is_enough_for_a_quick_run(ledger: Ledger) -> bool:
    if ledger.search.effort != "quick" or ledger.all(Extension):
        return False
    inherited = ledger.start.inherited
    if inherited and len(ledger.experiments) < len(inherited.candidates):
        return False
    ideas = [each for each in ledger.experiments if each.change is not Change.STARTING_BLOCKS]
    beats_the_baseline = bool(ledger.champion and (ledger.champion.result.transfer or 0) > 0)
    return len(ideas) >= QUICK_IDEAS or (beats_the_baseline and any(each.result.valid for each in ideas))


def _scored_in_this_stretch(ledger: Ledger) -> int:
    """Return the count of scored experiments since the last extension or inherited experiment."""
    count = 0
    for event in ledger.events:
        is_inherited = isinstance(event, Experiment) and event.change is Change.INHERITED
        if is_inherited or isinstance(event, Extension):
            count = 1
        elif isinstance(event, Experiment) and event.result.was_scored:
            count += 1
    return count


def _best_so_far(ledger: Ledger) -> list[float]:
    """Return the best gain after each scored experiment: the portfolio's, or the organisers' one model's."""
    scored = [experiment for experiment in ledger.experiments if experiment.result.was_scored]
    if ledger.start.search.rules == "organisers":
        over_baseline = (each.result.against.get(BASELINE) for each in scored)
        return list(accumulate((each.windows["valid"] if each else -np.inf for each in over_baseline), max))
    added = ledger.added
    return list(accumulate(max(added.get(each.name, 0), 0) for each in scored))
