"""What an order would do to the business: its lift over the incumbent, and its effect on each guardrail."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.judge.predictions import SavedPredictions
from frozen.params import BASELINE, INCUMBENT
from frozen.records.comparison import Lift
from frozen.scoring.bootstrap import Measurements
from frozen.scoring.lift import allow_for_rare_amounts, lift, requests_to_see
from frozen.scoring.measure import measure
from frozen.scoring.prediction import Predictions

Counted = dict[str, Array]
"""By window, a mask of the rows that count. Any other window counts whole."""


def withheld(data: Dataset, windows: Iterable[str]) -> str:
    """Return why these windows allow no lift, guardrail or gain over the incumbent. Empty if they do."""
    return data.manifest.withheld or (_fault_on_test(data) if "test" in windows else "")


def notices(data: Dataset, windows: Iterable[str]) -> list[str]:
    """Return the data's notices, and the reason for withholding if that is not among them."""
    reason = withheld(data, windows)
    return data.manifest.notices + ([reason] if reason and not data.manifest.withheld else [])


def has_incumbent(data: Dataset, windows: Iterable[str]) -> bool:
    """Return whether there is an incumbent with which a model may be compared on these windows."""
    return data.manifest.has_incumbent and not withheld(data, windows)


def lifts(saved: SavedPredictions, ours: Predictions, counted: Counted | None = None) -> dict[str, Lift]:
    """Return the lift over the incumbent on one window, if there is one and the log can say."""
    data, ranking = saved.data, saved.data.manifest.ranking
    if not (ranking and ranking.knows_slots and has_incumbent(data, ours)):
        return {}
    found = _change(saved, ours, None, counted or {})
    if found is None:
        return {}

    is_clear = found.low > 0 or found.high < 0
    if is_clear and ranking.has_empty_lists:
        [window] = ours
        lists = data.earnings(window, (counted or {}).get(window, slice(None)), None)
        assert lists.slots.position is not None
        found.requests = requests_to_see(found.estimate, lists.evaluate(-lists.slots.position))
    return {INCUMBENT: found}


def guardrails(saved: SavedPredictions, ours: Predictions, counted: Counted | None = None) -> dict[str, Lift]:
    """Return each guardrail's change from the incumbent's order or, with none, from the baseline's."""
    ranking = saved.data.manifest.ranking
    if not ranking or withheld(saved.data, ours):
        return {}
    found = {name: _change(saved, ours, name, counted or {}) for name in ranking.guardrails}
    return {name: change for name, change in found.items() if change}


@lru_cache(1)
def _fault_on_test(data: Dataset) -> str:
    """Return the notice on a fault in the test rows, which can be checked only after the look."""
    from frozen.data.audit import lift_checks  # SciPy is slow to import, and no experiment needs it

    ranking, has_score = data.manifest.ranking, data.manifest.has_incumbent
    fault = None
    if ranking and ranking.has_position and (has_score or ranking.guardrails):
        fault = lift_checks.in_later_window(ranking, lift_checks.shown_lists(data.as_shown("test")))
    elif has_score:
        fault = lift_checks.in_score(data.as_shown("test"))
    return fault.notice if fault else ""


def _change(
    saved: SavedPredictions, ours: Predictions, guardrail: str | None, counted: Counted
) -> Lift | None:
    data = saved.data
    theirs = saved.read(INCUMBENT if data.manifest.has_incumbent else BASELINE, list(ours))
    rows = {window: counted.get(window, slice(None)) for window in ours}
    lists = {window: data.earnings(window, rows[window], guardrail) for window in ours}

    def measured(predictions: Predictions) -> Measurements:
        return {window: measure(lists[window], predictions[window].take(rows[window])) for window in ours}

    change = lift(measured(ours), measured(theirs))
    if change is None:
        return None
    amounts = np.concatenate([each.amount for each in lists.values()])
    return allow_for_rare_amounts(change, amounts, data.past_earnings(next(iter(ours)), guardrail))
