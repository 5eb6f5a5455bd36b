"""From a ranked log's rows to the chance that each was seen, and to any reason why no lift can be given."""

import numpy as np

from frozen.contracts import Columns
from frozen.data.dataset.weights import LARGEST_WEIGHT, capped_amounts, slots
from frozen.data.spec.columns import POSITION, PROPENSITY, SHUFFLED
from frozen.records.ranking import FittedCurve, Ranking
from frozen.scoring import curve_fit
from frozen.scoring.checks import order, rows, users
from frozen.scoring.checks.faults import Fault
from frozen.scoring.measure import measure, noise
from frozen.scoring.prediction import Prediction
from frozen.scoring.slates import ERRORS, ShownLists, take
from frozen.scoring.weighted import Slots, WeightedLists


def shown_lists(frozen: Columns) -> ShownLists:
    """Return the lists of frozen rows in time order, whose columns also go by the spec's keys."""
    keys = {"position": POSITION, "shuffled": SHUFFLED, "propensity": PROPENSITY}
    return ShownLists(frozen | {key: frozen[column] for key, column in keys.items() if column in frozen})


def settle_exposure(ranking: Ranking, shown: ShownLists) -> None:
    """Give the ranking the logged propensity if that is the chance of being seen, and else a curve."""
    curve = curve_fit.estimate(shown)
    if is_chance_of_being_seen(shown, curve):
        ranking.least_propensity = float(shown["propensity"].max() / LARGEST_WEIGHT)
    else:
        ranking.curve = curve
    ranking.has_empty_lists = not rows.lack_empty_lists(shown)


def is_chance_of_being_seen(shown: ShownLists, curve: FittedCurve | None) -> bool:
    """Return whether there is a propensity, and it agrees with the positions and with the log's own curve."""
    if "propensity" not in shown:
        return False
    seen = np.maximum(shown["propensity"], shown["propensity"].max() / LARGEST_WEIGHT)
    return order.follows_position(seen, shown) and not _contradicts(curve, shown, Slots(seen))


def in_development(ranking: Ranking, shown: ShownLists) -> Fault | None:
    """Return the first fault of the rows that the ranking was measured on."""
    latest = ShownLists(take(shown.rows, shown.index >= 0.7 * len(shown.size)))
    return _in_rows(shown) or _in_curve(ranking, shown) or _in_change(ranking, latest)


def in_later_window(ranking: Ranking, shown: ShownLists) -> Fault | None:
    """Return the first fault of rows that came after those that the ranking was measured on."""
    return _in_rows(shown) or _in_curve(ranking, shown) or _in_change(ranking, shown)


def in_score(frozen: Columns) -> Fault | None:
    """Return a fault of the incumbent's score that shows without positions."""
    if order.score_is_missing(frozen):
        return Fault.NO_SCORE
    return Fault.BACKWARDS if order.score_is_backwards(frozen) else None


def _in_rows(shown: ShownLists) -> Fault | None:
    """Return the first fault of the lists. Missing rows look like users who stop, so they come first."""
    checks = {
        Fault.SHARED_POSITIONS: rows.share_positions,
        Fault.MISSING_ROWS: rows.have_gaps,
        Fault.CUT_AT_A_POSITIVE: rows.end_at_a_positive,
        Fault.CRAWLERS: users.include_crawlers,
        Fault.STOPPING: users.stop_after_a_positive,
    }
    if "incumbent" in shown:
        checks |= {
            Fault.NO_SCORE: lambda shown: order.score_is_missing(shown.rows),
            Fault.NOT_THE_ORDER: order.score_is_unrelated,
            Fault.BACKWARDS: lambda shown: order.score_is_backwards(shown.rows),
            Fault.SCORE_KNOWS_POSITION: order.score_knows_position,
        }
    return next((fault for fault, is_found in checks.items() if is_found(shown)), None)


def _in_curve(ranking: Ranking, shown: ShownLists) -> Fault | None:
    if not ranking.knows_slots:
        return Fault.NO_CURVE
    if "incumbent" not in shown:
        return None
    rests_on_score = ranking.curve is not None and ranking.curve.method != "shuffled lists"
    if rests_on_score and not order.score_sets_the_order(shown):
        return Fault.NOT_THE_ORDER
    return Fault.NOT_THE_ORDER if _logged_order_beats_score(ranking, shown) else None


def _logged_order_beats_score(ranking: Ranking, shown: ShownLists) -> bool:
    """Return whether production's lists earned clearly more than the order of its score would have."""
    ranked = take(shown.rows, shown.is_ranked[shown.index])
    if not ranked["label"].any():
        return False
    amounts = capped_amounts(ranking, ranked)
    lists = WeightedLists(ranked["user"], ranked["label"], ranked["group"], amounts, slots(ranking, ranked))
    orders = -ranked["position"], ranked["incumbent"]
    logged, by_score = (measure(lists, Prediction(scores[None])) for scores in orders)
    lead = logged.primary - by_score.primary
    return lead > max(ERRORS * noise(logged, by_score), 0.01 * logged.primary)


def _in_change(ranking: Ranking, shown: ShownLists) -> Fault | None:
    has_changed = _contradicts(curve_fit.estimate(shown), shown, slots(ranking, shown.rows))
    return Fault.CURVE_CHANGED if has_changed else None


def _contradicts(curve: FittedCurve | None, shown: ShownLists, slots: Slots) -> bool:
    """Return whether the curve contradicts `slots`. Only one whose own assumptions hold may do so."""
    if curve is None or curve.method == "same items":
        return False
    if curve.method != "shuffled lists" and not order.score_sets_the_order(shown):
        return False
    return curve_fit.contradicts(curve, shown["position"], slots)
