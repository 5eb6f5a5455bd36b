"""How often a lift is claimed and is right, on simulated logs that production ranked."""

from dataclasses import dataclass
from itertools import cycle, islice, product

import numpy as np

from agent.present import markdown
from agent.studies import plots, ranked
from agent.studies.mistakes import MISTAKES
from agent.studies.rates import rate
from frozen.contracts import Columns
from frozen.data.audit import lift_checks
from frozen.data.dataset.weights import cap, real_amounts, slots
from frozen.data.spec.columns import VALUE
from frozen.records.comparison import Lift
from frozen.records.ranking import Ranking
from frozen.scoring.checks.faults import Fault
from frozen.scoring.lift import allow_for_rare_amounts, lift
from frozen.scoring.measure import measure
from frozen.scoring.metrics import Lists
from frozen.scoring.periods import is_reversed
from frozen.scoring.prediction import Prediction
from frozen.scoring.slates import take
from frozen.scoring.weighted import WeightedLists

SHUFFLED_SHARES = (0, 0.03, 0.2)
INCUMBENTS = {"strong": 0.4, "middling": 0.9, "weak": 1.8}
"""The size of each incumbent's error. The challenger's is drawn from the same range."""
SETTINGS = list(product(ranked.CURVES, SHUFFLED_SHARES, INCUMBENTS))
SOUND = "All sound logs"


@dataclass(frozen=True)
class LiftTrial:
    truth: float
    answer: Lift | Fault
    plain_gain: float


def run(logs: int) -> tuple[str, str]:
    """Return the study's tables and notes in Markdown, and its plot in SVG."""
    sound: dict[str, list[LiftTrial]] = {}
    for seed, (shape, share, incumbent) in enumerate(islice(cycle(SETTINGS), logs)):
        trial = estimate_lift(ranked.simulate(np.random.default_rng(seed), _setting(shape, share, incumbent)))
        for group in (SOUND, f"Curve: {shape}", f"Shuffled: {share:.0%}", f"Incumbent: {incumbent}"):
            sound.setdefault(group, []).append(trial)

    faulty = {}
    for number, (name, mistake) in enumerate(MISTAKES.items()):
        rng = np.random.default_rng([1, number])
        settings = islice(cycle(rng.permutation(len(SETTINGS))), max(logs // 6, 1))
        faulty[name] = [estimate_lift(mistake.simulate(rng, _setting(*SETTINGS[each]))) for each in settings]

    low, high = np.quantile([trial.truth for trial in sound[SOUND]], (0.05, 0.95))
    notes = f"Nine in ten of their true lifts lie between {low:+.0%} and {high:+.0%}. Intervals are 95%."
    text = "\n\n".join([_sound_table(dict(sorted(sound.items()))), notes, _faulty_table(faulty)])

    trials = {SOUND: sound[SOUND]} | faulty
    points = [(name.replace("`", ""), *rate(list(map(_is_right, each)))) for name, each in trials.items()]
    title = "How often a lift is withheld or covers the truth\nSimulated"
    return text, plots.intervals(title, "Share of logs", points)


def estimate_lift(shop: ranked.Shop) -> LiftTrial:
    """Return the challenger's lift as a run would estimate it, or the fault for which it is withheld."""
    development = _with_best_on_top(take(shop.rows, ~shop.rows["is_test"]))
    test = _with_best_on_top(take(shop.rows, shop.rows["is_test"]))

    ranking = Ranking(earns="label", has_position=True, effective_rows=0)
    ranking.value_cap = cap(development[VALUE] * development["label"]) if VALUE in development else None
    shown = lift_checks.shown_lists(development)
    lift_checks.settle_exposure(ranking, shown)
    fault = lift_checks.in_development(ranking, shown)
    if not fault:
        fault = lift_checks.in_later_window(ranking, lift_checks.shown_lists(test))

    keys = test["user"], test["label"], test["group"]
    ours, theirs = (Lists(*keys).evaluate(test[name]).primary for name in ("challenger", "incumbent"))
    if fault:
        return LiftTrial(shop.true_lift, fault, ours - theirs)

    lists = WeightedLists(*keys, real_amounts(ranking, test, None), slots(ranking, test))
    sides = ({"test": measure(lists, Prediction(test[name][None]))} for name in ("challenger", "incumbent"))
    change = lift(*sides)
    assert change
    change = allow_for_rare_amounts(change, lists.amount, real_amounts(ranking, development, None))
    return LiftTrial(shop.true_lift, change, ours - theirs)


def _setting(shape: str, shuffled_share: float, incumbent: str) -> ranked.ShopSettings:
    return ranked.ShopSettings(
        ranked.by_position(ranked.CURVES[shape]), shuffled_share, INCUMBENTS[incumbent]
    )


def _with_best_on_top(rows: Columns) -> Columns:
    """Return the rows with the incumbent negated wherever its lowest value is shown first."""
    sign = np.where(is_reversed(lift_checks.shown_lists(rows)), -1, 1)
    return rows | {"incumbent": sign * rows["incumbent"]}


def _claimed_lifts(trials: list[LiftTrial]) -> list[tuple[Lift, float]]:
    return [(trial.answer, trial.truth) for trial in trials if isinstance(trial.answer, Lift)]


def _is_right(trial: LiftTrial) -> bool:
    return isinstance(trial.answer, Fault) or trial.answer.low <= trial.truth <= trial.answer.high


def _has_wrong_sign(claim: Lift, truth: float) -> bool:
    return claim.low > 0 > truth or claim.high < 0 < truth


def _sound_table(groups: dict[str, list[LiftTrial]]) -> str:
    rows = []
    for group, trials in groups.items():
        claims = _claimed_lifts(trials)
        if not claims:
            continue
        covers = rate([claim.low <= truth <= claim.high for claim, truth in claims])
        wrong = rate([_has_wrong_sign(*each) for each in claims])
        error = np.mean([claim.estimate - truth for claim, truth in claims])
        width = np.median([claim.high - claim.low for claim, _ in claims]) / 2
        plain = np.mean([trial.plain_gain * trial.truth < 0 for trial in trials])
        counts = f"{len(claims)} of {len(trials)}"
        rows.append(
            (group, counts, str(covers), str(wrong), f"{error:+.1%}", f"±{width:.1%}", f"{plain:.0%}")
        )

    header = ("Simulated logs", "A lift is claimed", "It covers the truth", "Sure of the wrong sign")
    return markdown.table(
        (*header, "Mean error", "Median interval", "The plain metric has the wrong sign"), rows
    )


def _faulty_table(groups: dict[str, list[LiftTrial]]) -> str:
    rows = []
    for name, trials in groups.items():
        claims = _claimed_lifts(trials)
        covered = sum(claim.low <= truth <= claim.high for claim, truth in claims)
        wrong = sum(_has_wrong_sign(*each) for each in claims)
        counts = (len(trials), len(trials) - len(claims), covered, len(claims) - covered, wrong)
        rows.append((name, *map(str, counts)))

    header = (
        "Simulated logs with a fault",
        "Logs",
        "The lift is withheld",
        "It covers the truth",
        "It misses",
    )
    return markdown.table((*header, "Sure of the wrong sign"), rows)
