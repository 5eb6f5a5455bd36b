"""What an order would do to the business: its lift over the incumbent, and its effect on each guardrail."""

from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.judge.contenders import Contenders
from frozen.params import BASELINE, INCUMBENT
from frozen.scoring.bootstrap import Measurements
from frozen.scoring.lift import Lift, lift, requests_to_see
from frozen.scoring.measure import measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Predictions
from frozen.scoring.weighted import WeightedLists

Kept = dict[str, Array]
"""By window, a mask of the rows that count. Any other window counts whole."""


def lifts(contenders: Contenders, ours: Predictions, kept: Kept | None = None) -> dict[str, Lift]:
    """Over the incumbent on one window, if there is one and the log can say."""
    manifest = contenders.data.manifest
    if not (manifest.has_incumbent and manifest.ranking and manifest.ranking.knows_slots):
        return {}
    found = _change(contenders, ours, None, kept or {})
    if found is None:
        return {}

    [window] = ours
    lists = contenders.data.lists(window, (kept or {}).get(window, slice(None)))
    assert isinstance(lists, WeightedLists) and lists.slots.position is not None
    found.requests = requests_to_see(found.estimate, lists.evaluate(-lists.slots.position))
    return {INCUMBENT: found}


def guardrails(contenders: Contenders, ours: Predictions, kept: Kept | None = None) -> dict[str, Lift]:
    """Each one's change from the incumbent's order or, with no incumbent, from the baseline's."""
    ranking = contenders.data.manifest.ranking
    found = {
        name: _change(contenders, ours, name, kept or {}) for name in (ranking.guardrails if ranking else ())
    }
    return {name: change for name, change in found.items() if change}


def harmed(data: Dataset, changes: dict[str, Lift]) -> list[str]:
    """The guardrails whose whole interval lies on the wrong side."""
    rails = data.manifest.ranking.guardrails if data.manifest.ranking else {}
    return [
        name
        for name, each in changes.items()
        if (each.high < 0 if rails[name].direction == "up" else each.low > 0)
    ]


def _change(contenders: Contenders, ours: Predictions, guardrail: str | None, kept: Kept) -> Lift | None:
    data = contenders.data
    theirs = contenders.predict(INCUMBENT if data.manifest.has_incumbent else BASELINE, list(ours))
    rows = {window: kept.get(window, slice(None)) for window in ours}
    lists: dict[str, Lists] = {window: data.lists(window, rows[window], guardrail) for window in ours}

    def measured(predictions: Predictions) -> Measurements:
        return {window: measure(lists[window], predictions[window].take(rows[window])) for window in ours}

    return lift(measured(ours), measured(theirs))
