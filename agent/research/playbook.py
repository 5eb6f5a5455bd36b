"""The researcher that needs no key: it plays the library's moves, best expected gain for its cost first."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from agent import library
from agent.library import Move, adopt
from agent.record.events import Change, Experiment, Rejection
from agent.record.ledger import Ledger
from agent.research.researcher import Exhausted, Lead, Proposal, edit
from frozen.refusal import Verdict

OVERHEAD = 15
"""What any experiment costs, in the units of a move's cost."""
FAR_BEHIND = 2
LITTLE_WEIGHT = 0.15
PRIOR_GAIN = 0.004
"""A kind of move starts as if it had been expected to earn so much, and had."""
WORTH_A_RESCAN = {"quick": math.inf, "standard": 20, "thorough": -math.inf}
"""The log likelihood that weak terms must add on the scan's holdout, since they slow a run and serving."""
LARGE_LOG = 500_000


class Option(NamedTuple):
    proposal: Proposal
    worth: float


class Playbook:
    def propose(self, ledger: Ledger, lead: Lead) -> Proposal | Rejection:
        tried = {ledger.candidate(experiment.candidate).essence for experiment in ledger.experiments}
        tried |= {each.candidate.essence for each in lead.pending}
        options = [
            option for option in _options(ledger, lead) if option.proposal.candidate.essence not in tried
        ]
        if not options:
            raise Exhausted("the playbook has no move left for this data")
        return max(options, key=lambda option: option.worth).proposal

    def repair(self, ledger: Ledger, failed: Proposal, reason: str) -> None:
        return None


def _options(ledger: Ledger, lead: Lead) -> Iterator[Option]:
    played = {experiment.move for experiment in ledger.experiments} | {each.move for each in lead.pending}
    played.update(ledger.start.inherited.failed_moves if ledger.start.inherited else [])
    needs_met = _needs_met(ledger)
    only_finds_can_win = _only_finds_can_win(ledger)
    for move in library.MOVES:
        blocks = library.sources(move.model or move.on or "")
        family = [each for each in ledger.ranked if ledger.candidate(each.candidate).blocks == blocks]
        if move.name in played or not needs_met.issuperset(move.needs) or (move.on and not family):
            continue
        if move.thorough and ledger.search.effort != "thorough":
            continue
        if only_finds_can_win and blocks["build_features"] != library.SCANNING:
            continue
        novelty = 1.5 if lead.exploring and not family else 1
        expected = move.gain * _promise(ledger, family) * _payoff(ledger, move.kind)
        worth = expected * novelty / (move.cost + OVERHEAD)
        yield Option(_proposal(ledger, move, family), worth)


def _proposal(ledger: Ledger, move: Move, family: list[Experiment]) -> Proposal:
    parent: Experiment | None
    if move.on:
        # Starting from the family's best keeps every change that worked, so gains combine.
        parent, base = family[0], ledger.candidate(family[0].candidate)
    else:
        parent, base = ledger.champion, adopt(move.model or "")

    lead_over_baseline = max(parent.result.against["baseline"].gain, 0) if parent and move.model else 0
    expected = max((move.gain - lead_over_baseline) / 2, 0.0002)
    return Proposal(
        edit(base, {}, move.params),
        parent,
        Change.PARAMETERS if move.on else Change.LIBRARY_MODEL,
        hypothesis=move.hypothesis,
        mechanism=move.mechanism,
        prediction=f"primary on all up by {expected:.4f}",
        move=move.name,
    )


def _promise(ledger: Ledger, family: list[Experiment]) -> float:
    """Return a discount, from 0.25 to 1, for a family of models that trails the champion."""
    if not family or not ledger.champion:
        return 1
    behind = (ledger.champion.result.transfer or 0) - (family[0].result.transfer or 0)
    return max(math.exp(-behind / max(2 * ledger.start.yardsticks.detectable_gain, 1e-6)), 0.25)


def _payoff(ledger: Ledger, kind: str) -> float:
    """Return what this run's moves of a kind have added to the portfolio, over what was expected of them."""
    moves, added = {move.name: move for move in library.MOVES if move.kind == kind}, ledger.added
    played = [each for each in ledger.experiments if each.move in moves and each.result.was_scored]
    earned = sum(max(added.get(each.name, 0), 0) for each in played)
    return min((earned + PRIOR_GAIN) / (sum(moves[each.move].gain for each in played) + PRIOR_GAIN), 2)


def _without_finds(ledger: Ledger) -> list[Experiment]:
    """Return the experiments that use no finds, best first."""
    return [experiment for experiment in ledger.ranked if not experiment.result.findings]


def _lead_of_finds(ledger: Ledger) -> float:
    """Return the champion's lead over the best model without finds, in detectable gains."""
    champion, plain = ledger.champion, _without_finds(ledger)
    if not (champion and champion.result.findings):
        return 0
    best_plain = plain[0].result.transfer if plain else None
    lead = (champion.result.transfer or 0) - (best_plain or 0)
    return lead / max(ledger.start.yardsticks.detectable_gain, 1e-6)


def _only_finds_can_win(ledger: Ledger) -> bool:
    """Return whether two models without finds are far behind, with little weight in the portfolio."""
    plain = _without_finds(ledger)
    members = ledger.portfolio.members if ledger.portfolio else {}
    weight = sum(members[each.candidate].weight for each in plain if each.candidate in members)
    dropped = sum(each.result.verdict is Verdict.DROPPED for each in ledger.experiments)
    return len(plain) + dropped >= 2 and _lead_of_finds(ledger) > FAR_BEHIND and weight < LITTLE_WEIGHT


def _needs_met(ledger: Ledger) -> set[str]:
    """Return those of the moves' needs that this data meets."""
    data = ledger.start.manifest
    sources, valid = {column.source for column in data.columns}, data.windows["valid"]
    left = ledger.champion.result.unexplained if ledger.champion else 0
    facts = {
        "context": "context" in sources,
        "item_columns": "item" in sources,
        "user_columns": "user" in sources,
        "findings": _lead_of_finds(ledger) > 1,
        "residuals": left >= WORTH_A_RESCAN[ledger.search.effort],
        "large_log": valid.history_rows > LARGE_LOG,
        "outcomes": bool(data.outcomes),
        "sessions": valid.rows >= 2 * valid.users,
        "warm_users": data.profile.cold.get("user", 0) < 0.6,
        "warm_items": data.profile.cold.get("item", 0) < 0.6,
    }
    return {need for need, met in facts.items() if met}
