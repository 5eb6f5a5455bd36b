"""How often the interval of a lift covers the truth, on simulated logs that production ranked."""

from dataclasses import dataclass
from itertools import cycle, islice, product

import numpy as np

from agent.present import markdown
from agent.studies import plots, ranked
from agent.studies.rates import rate
from frozen.data.ranking import POSITION, Ranking
from frozen.scoring import curve_fit
from frozen.scoring.lift import Lift, lift
from frozen.scoring.measure import measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction
from frozen.scoring.weighted import WeightedLists

SHUFFLED_SHARES = (0, 0.03, 0.2)
INCUMBENTS = {"strong": 0.4, "middling": 0.9, "weak": 1.8}
"""The size of their errors. The challenger's is drawn from the same range."""
DEVELOPMENT, TEST = slice(0, 12_000), slice(12_000, 16_000)
STOPPING = "Users stop after a click"


@dataclass(frozen=True)
class Trial:
    groups: list[str]
    truth: float
    claimed: Lift | None
    """None where the log could not tell position from relevance."""
    plain_gain: float


def run(logs: int) -> tuple[str, str]:
    """The study's table and notes in Markdown, and its plot in SVG."""
    settings = list(product(ranked.CURVES, SHUFFLED_SHARES, INCUMBENTS))
    trials = []
    for seed, (shape, share, incumbent) in enumerate(islice(cycle(settings), logs)):
        groups = [
            "All that keep the assumption",
            f"Curve: {shape}",
            f"Shuffled: {share:.0%}",
            f"Incumbent: {incumbent}",
        ]
        trials.append(_try(seed, ranked.by_position(ranked.CURVES[shape]), share, incumbent, groups))
    for seed, (_, share, incumbent) in enumerate(islice(cycle(settings), logs // 4), logs):
        trials.append(_try(seed, ranked.until_a_click, share, incumbent, [STOPPING]))

    rows, points = [], []
    for group in sorted({group for trial in trials for group in trial.groups}):
        members = [trial for trial in trials if group in trial.groups]
        claims = [(trial.claimed, trial.truth) for trial in members if trial.claimed]
        if not claims:
            continue
        covers = rate([claim.low <= truth <= claim.high for claim, truth in claims])
        wrong = rate([claim.low > 0 > truth or claim.high < 0 < truth for claim, truth in claims])
        error = np.mean([claim.estimate - truth for claim, truth in claims])
        width = np.median([claim.high - claim.low for claim, _ in claims]) / 2
        plain = np.mean([trial.plain_gain * trial.truth < 0 for trial in members])
        counts = f"{len(claims)} of {len(members)}"
        rows.append(
            (group, counts, str(covers), str(wrong), f"{error:+.1%}", f"±{width:.1%}", f"{plain:.0%}")
        )
        points.append((group, *covers))

    header = ("Simulated logs", "A lift is claimed", "It covers the truth", "Sure of the wrong sign")
    header_rest = ("Mean error", "Median interval", "The plain metric has the wrong sign")
    low, high = np.quantile([trial.truth for trial in trials], (0.05, 0.95))
    notes = f"Nine in ten of the true lifts lie between {low:+.0%} and {high:+.0%}. Intervals are 95%."
    plot = plots.intervals("How often the interval covers the true lift\nSimulated", "Share of logs", points)
    return f"{markdown.table(header + header_rest, rows)}\n\n{notes}", plot


def _try(seed: int, looking: ranked.Looking, share: float, incumbent: str, groups: list[str]) -> Trial:
    rng = np.random.default_rng(seed)
    shop = ranked.simulate(rng, TEST.stop, looking, share, INCUMBENTS[incumbent])
    challenger = shop.appeal + rng.uniform(0.2, 1.8) * rng.normal(size=shop.appeal.shape)
    test = shop.rows(TEST)
    keys = test["user"], test["label"], test["group"]
    scores = Prediction(challenger[TEST].reshape(1, -1)), Prediction(test["incumbent"][None])

    ranking = Ranking(
        earns="label", has_position=True, curve=curve_fit.estimate(shop.rows(DEVELOPMENT)), effective_rows=0
    )
    claimed = None
    if ranking.knows_slots:
        rows = {POSITION: test["position"], "label": test["label"]}
        lists = WeightedLists(*keys, ranking.amounts(rows), ranking.slots(rows))
        claimed = lift(*({"test": measure(lists, each)} for each in scores))

    ours, theirs = (Lists(*keys).evaluate(each.scores).primary for each in scores)
    return Trial(groups, shop.true_lift(challenger, TEST), claimed, ours - theirs)
