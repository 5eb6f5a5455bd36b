"""What features that the scan did not choose are worth, measured as its own finds are."""

import pandas as pd

from frozen.contracts import Columns, Schema
from frozen.kit.discovery.base_model import ScanBase
from frozen.kit.discovery.residuals import Residuals
from frozen.kit.discovery.terms import Backfit
from frozen.kit.ranking import metric
from frozen.kit.splits import stretches, whole_users

MAX_ROWS = 150_000


def worth(features: Columns, beside: Columns, history: pd.DataFrame, schema: Schema) -> dict[str, float]:
    """Return what each feature adds to the metric on the last stretch, after `beside` and stronger ones.

    Leaving each out in turn would give nothing to any of several features that say the same.
    """
    some = whole_users(history, MAX_ROWS)
    history = history[some].reset_index(drop=True)
    stretch = stretches(history)
    last = stretch == stretch.max()
    if last.all() or not features:
        return dict.fromkeys(features, 0.0)

    terms = {name: values[some] for name, values in (beside | features).items()}
    base, measure = ScanBase(history, schema).held_out(), metric(history[last])

    fit = Backfit(Residuals.of(history, base, ~last))

    def score_with(*names: str) -> float:
        for name in names:
            fit.add(name, terms[name][~last])
        fit.sweep(3)
        return measure(sum((term(terms[name][last]) for name, term in fit.terms.items()), base[last]))

    before, gains = score_with(*(name for name in beside if name not in features)), {}
    for name in sorted(features, key=lambda name: -fit.residuals.evidence_for(terms[name][~last])):
        after = score_with(name)
        gains[name], before = round(after - before, 6), after
    return gains
