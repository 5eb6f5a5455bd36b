"""Faults for the lift study: the ways in which a real ranked log breaks what a lift assumes."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from agent.studies import ranked
from agent.studies.ranked import PLACE, SHOWN, Examination, Shop, ShopSettings
from frozen.contracts import Array, Columns
from frozen.data.spec.columns import POSITION, PROPENSITY, SHUFFLED
from frozen.scoring.slates import take

Rng = np.random.Generator


@dataclass(frozen=True)
class Mistake:
    settings: dict[str, Any] = field(default_factory=dict)
    """The `ShopSettings` that differ from the usual ones."""
    logging: Callable[[Columns, Rng], Columns] = lambda rows, _: rows
    """Given the true rows, return those that are logged."""

    def simulate(self, rng: Rng, usual: ShopSettings) -> Shop:
        shop = ranked.simulate(rng, dataclasses.replace(usual, **self.settings))
        return Shop(self.logging(shop.rows, rng), shop.true_lift)


def cascade(share: float) -> Examination:
    """Return a cascade model: users read from the top, tire with each row, and `share` leave on a click."""

    def examination(chance: Array) -> Array:
        goes_on = np.cumprod(0.9 * (1 - share * chance), axis=1)
        return np.column_stack([np.ones(len(chance)), goes_on[:, :-1]])

    return examination


def new_layout(chance: Array) -> Array:
    """Return each row's chance of being seen, if a list becomes a grid just before the test window."""
    is_late = np.arange(len(chance))[:, None] > 0.7 * len(chance)
    return np.where(is_late, ranked.CURVES["gentle"], ranked.CURVES["power law"])


def _rank(rows: Columns) -> Array:
    """Return each row's rank in its list by the incumbent, from 1."""
    order = np.argsort(-rows["incumbent"].reshape(-1, SHOWN), axis=1)
    return np.argsort(order, axis=1).ravel() + 1.0


def _from_halfway(rows: Columns, later_score: Array) -> Columns:
    is_later = rows["group"] > rows["group"].max() / 2
    return rows | {"incumbent": np.where(is_later, later_score, rows["incumbent"])}


def _policy_propensity(rows: Columns, _: Rng) -> Columns:
    explored = rows[SHUFFLED].mean()
    chance = explored / SHOWN + (1 - explored) * (_rank(rows) == rows[POSITION])
    return {name: values for name, values in rows.items() if name != SHUFFLED} | {PROPENSITY: chance}


def _lists_with(rows: Columns, chosen: Array) -> Columns:
    return take(rows, np.isin(rows["group"], rows["group"][chosen]))


def _cut_at_last_click(rows: Columns, _: Rng) -> Columns:
    clicks_from_here = np.cumsum(rows["label"].reshape(-1, SHOWN)[:, ::-1], axis=1)[:, ::-1]
    has_no_click = clicks_from_here[:, :1] == 0
    return take(rows, ((clicks_from_here > 0) | has_no_click).ravel())


def _crawlers(rows: Columns, _: Rng) -> Columns:
    is_crawler = rows["user"] < 0.03 * ranked.USERS
    return rows | {"label": np.where(is_crawler, rows[POSITION] == 1, rows["label"]).astype(np.int8)}


def _sessions(rows: Columns, _: Rng) -> Columns:
    first_row = rows["group"] // 2 * 2 * SHOWN
    return rows | {"group": rows["group"] // 2, "user": rows["user"][first_row]}


EXPLORING = {"shuffled_share": 0.2}
MISTAKES = {
    "A few dear items bring much of the `value`": Mistake({"expensive_items": 15}),
    "The incumbent is a rank": Mistake(logging=lambda rows, _: rows | {"incumbent": _rank(rows)}),
    "The incumbent becomes a rank halfway": Mistake(logging=lambda rows, _: _from_halfway(rows, _rank(rows))),
    "The incumbent becomes a probability halfway": Mistake(
        logging=lambda rows, _: _from_halfway(rows, expit(rows["incumbent"]))
    ),
    "The incumbent is missing on a fifth of the lists": Mistake(
        logging=lambda rows, _: rows | {"incumbent": rows["incumbent"] * (rows["group"] % 5 > 0)}
    ),
    "The incumbent is a shadow model": Mistake(
        logging=lambda rows, rng: rows | {"incumbent": rng.normal(size=len(rows["label"]))}
    ),
    "The incumbent is the score before reranking": Mistake({"reranking": 2, "error": 1.8}),
    "The incumbent was computed with the position": Mistake(
        EXPLORING, lambda rows, _: rows | {"incumbent": rows["incumbent"] - 0.8 * np.log(rows[POSITION])}
    ),
    "`position` counts from the bottom": Mistake(
        logging=lambda rows, _: rows | {POSITION: SHOWN + 1 - rows[POSITION]}
    ),
    "`position` was logged before the shuffle": Mistake(
        EXPLORING, lambda rows, _: rows | {POSITION: _rank(rows).astype(int)}
    ),
    "`propensity` is the policy's chance": Mistake(EXPLORING, _policy_propensity),
    "`propensity` is a curve from elsewhere": Mistake(
        logging=lambda rows, _: rows | {PROPENSITY: ((1.0 + PLACE) ** -1.5)[rows[POSITION] - 1]}
    ),
    "`shuffled` moves only the top three": Mistake(EXPLORING | {"shuffled_rows": 3}),
    "`shuffled` is inverted": Mistake(EXPLORING, lambda rows, _: rows | {SHUFFLED: 1 - rows[SHUFFLED]}),
    "`group` is a session": Mistake(logging=_sessions),
    "Negatives are sampled": Mistake(
        logging=lambda rows, rng: take(rows, rng.random(len(rows["label"])) < 0.2 + rows["label"])
    ),
    "Only lists with a click are kept": Mistake(
        logging=lambda rows, _: _lists_with(rows, rows["label"] == 1)
    ),
    "Lists are cut at the last click": Mistake(logging=_cut_at_last_click),
    "Users stop after a click": Mistake({"examination": cascade(1)}),
    "Half of the users stop after a click": Mistake({"examination": cascade(0.5)}),
    "Crawlers open the top of every list": Mistake(logging=_crawlers),
    "The layout changes before the test": Mistake({"examination": new_layout}),
}
