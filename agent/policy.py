"""Best-first search with an exploration valve, and the stop rule. Both are functions of the ledger."""

from itertools import accumulate, takewhile

import numpy as np

from agent.events import Experiment, Intervention, Rejection
from agent.ledger import Ledger
from agent.researcher import Lead
from frozen.params import BASELINE, Params

MAX_REPAIRS = 2
MAX_REJECTIONS = 4
MAX_MEMBERS = 11
ORGANISERS = {"max_experiments": 50, "min_experiments": 0, "epsilon": 0.002, "patience": 3, "max_hours": 6}


def apply_rules(params: Params) -> Params:
    """`search.rules: organisers` stands for their stop rule, caps and choice on validation."""
    if params.search.rules != "organisers":
        return params
    declared = params.search.model_dump(exclude_unset=True)
    search = params.search.model_copy(update=ORGANISERS | declared)
    judge = params.judge.model_copy(update={"select_on": "validation"})
    return params.model_copy(update={"search": search, "judge": judge})


def stop_reason(ledger: Ledger) -> str | None:
    rules, best = ledger.start.search, _best_so_far(ledger)
    if len(ledger.experiments) >= rules.max_experiments:
        return f"the budget of experiments ({rules.max_experiments}) is spent"
    if ledger.experiments and (reason := over_budget(ledger, ledger.tokens, 0)):
        return reason
    latest = (event for event in reversed(ledger.events) if not isinstance(event, Intervention))
    if len(list(takewhile(lambda event: isinstance(event, Rejection), latest))) >= MAX_REJECTIONS:
        return f"{MAX_REJECTIONS} proposals in a row were refused"
    enough = len(ledger.experiments) >= rules.min_experiments and len(best) > rules.patience
    if enough and best[-1] - best[-1 - rules.patience] <= rules.epsilon:
        return f"the last {rules.patience} scored experiments gained no more than {rules.epsilon}"
    return None


def over_budget(ledger: Ledger, tokens: int, unrecorded_seconds: float) -> str | None:
    rules = ledger.start.search
    if tokens >= rules.max_tokens:
        return f"the budget of {rules.max_tokens:,} tokens is spent"
    if ledger.seconds + unrecorded_seconds >= rules.max_hours * 3600:
        return f"the budget of {rules.max_hours:g} hours is spent"
    return None


def exploration_rate(ledger: Ledger) -> float:
    best = _best_so_far(ledger)
    plateau = sum(best[-1] - earlier <= ledger.start.search.epsilon for earlier in best[:-1])
    return min(0.1 + 0.2 * plateau, 0.7)


def lead(ledger: Ledger) -> Lead:
    """The champion or, when exploring, a node drawn by how little it resembles the champion."""
    champion, others = ledger.champion, ledger.ranked[1:]
    rng = np.random.default_rng(len(ledger.experiments))
    exploring = rng.random() < exploration_rate(ledger)
    if not (champion and others and exploring and ledger.portfolio):
        return Lead(champion, exploring)
    alike = ledger.portfolio.correlations.get(champion.candidate, {})
    unlike = np.array([1.001 - alike.get(other.candidate, 1) for other in others])
    return Lead(others[rng.choice(len(others), p=unlike / unlike.sum())], exploring)


def members(ledger: Ledger) -> list[str]:
    """The candidates on offer to the ensemble: its present members, then the best of the rest."""
    present = ledger.portfolio.members if ledger.portfolio else {}
    return list(dict.fromkeys([*present, *(e.candidate for e in ledger.ranked)]))[:MAX_MEMBERS]


def _best_so_far(ledger: Ledger) -> list[float]:
    def progress(experiment: Experiment) -> float:
        gain = experiment.result.against[BASELINE]
        return gain.windows["valid"] if ledger.start.rules["judge.select_on"] == "validation" else gain.gain

    return list(accumulate((progress(e) for e in ledger.experiments if e.result.valid), max))
