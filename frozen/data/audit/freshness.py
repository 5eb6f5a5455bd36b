"""Whether a log without `feedback` looks as if fresh outcomes would help, from validation's history alone."""

import dataclasses

import numpy as np

from frozen.contracts import CUTOFF, SHOWN
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.parquet import numpy
from frozen.data.dataset.samples import nth_lowest
from frozen.kit.discovery.column_facts import visits
from frozen.kit.discovery.residuals import Residuals
from frozen.kit.discovery.terms import Backfit
from frozen.kit.feedback import cutoffs
from frozen.kit.grammar import Expression as E
from frozen.kit.grammar import Timeline
from frozen.kit.grammar.fresh import USER
from frozen.kit.grammar.likeness import ITEM
from frozen.kit.splits import stretches
from frozen.scoring.measure import paired, standard_error
from frozen.scoring.metrics import Lists

SAMPLE_ROWS, MAX_KEYS = 100_000, 6
DELAY_MS = 60_000
ERRORS = 3


def gain(data: Dataset) -> float | None:
    """Return what rates that are a minute old add to stale ones on the last stretch, if that is clear."""
    some = data.of_users(nth_lowest(numpy(data.history("valid", ["user"])["user"]), SAMPLE_ROWS))
    categories = data.schema.names("category")
    table = some.history("valid", ["user", "item", "group", "time", "day", "label", *categories])
    history = data.schema.mark(table.slice(max(len(table) - 2 * SAMPLE_ROWS, 0)).to_pandas())
    stretch = stretches(history)
    is_last, is_fitted = stretch == stretch.max(), (stretch > stretch.min()) & (stretch < stretch.max())
    if not is_fitted.any():
        return None

    time = history["time"].to_numpy()
    timed = history.assign(**{SHOWN: time, CUTOFF: cutoffs(history["group"].to_numpy(), time)})
    stale = Timeline(history)
    fresh = Timeline(dataclasses.replace(data.schema, feedback={"label": DELAY_MS}).mark(timed))
    keys = [ITEM, *(E("column", name) for name in data.schema.names("category", "item")[:MAX_KEYS])]
    owners = [USER, *visits(stale, [E("column", name) for name in categories])]
    rates = [E("rate", each) for key in keys for each in (key, *(E("both", owner, key) for owner in owners))]

    fit = Backfit(Residuals.of(history, np.zeros(len(history)), is_fitted))
    late = history[is_last]
    lists = Lists(
        late["user"].to_numpy(), late["label"].to_numpy(), group=late["group"].to_numpy(), k=data.schema.k
    )
    values, measured = {}, []
    for name, rows in (("stale", stale), ("fresh", fresh)):
        for each in rates:
            values[f"{name} {each}"] = rows[each]
            fit.add(f"{name} {each}", rows[each][is_fitted])
        fit.sweep(4)
        scores = sum((term(values[each][is_last]) for each, term in fit.terms.items()), np.zeros(len(late)))
        measured.append(lists.evaluate(scores))

    without, with_fresh = measured
    found = with_fresh.primary - without.primary
    return found if lists.mixed and found > ERRORS * standard_error(paired(with_fresh, without)) else None
