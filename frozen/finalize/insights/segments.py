"""Who gains and who loses: the portfolio against its rival on parts of one window."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.data.dataset.bins import Bins
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.parquet import arrow, numpy
from frozen.judge.compare.slices import MIN_LISTS
from frozen.kit.codes import code
from frozen.kit.splits import whole_users
from frozen.params import INCUMBENT, POPULARITY
from frozen.records.final import Final
from frozen.records.insights import Segment, Segments
from frozen.scoring.measure import measure, noise
from frozen.scoring.prediction import Predictions

MAX_ROWS = 200_000
MAX_COLUMNS, VALUES, RANGES = 20, 4, 2


def against_the_rival(
    data: Dataset, result: Final, models: dict[str, Predictions], unseen: dict[str, Array]
) -> Segments:
    """Return the gain by segment over the incumbent, or else over the best of the plain models.

    It is on the test rows in `unseen` if there was a look, and otherwise on validation.
    """
    window = "test" if result.look else "valid"
    plain = {
        name: (result.others[name].test or result.others[name].valid)
        for name in ("trees", "fm_mean", POPULARITY)
    }
    best_plain = max(plain, key=lambda name: plain[name].get("corrected", plain[name]["primary"]))
    rival = INCUMBENT if INCUMBENT in models else best_plain

    users = pd.DataFrame({"user": data.truth(window).user})
    counted = whole_users(users, MAX_ROWS) & unseen.get(window, True)

    parts = []
    for name, rows in _parts(data, window, counted):
        if rows.all():
            continue
        keep = np.flatnonzero(counted)[rows]
        lists = data.lists(window, keep)
        if lists.mixed < MIN_LISTS:
            continue

        ours, theirs = (measure(lists, models[each][window].take(keep)) for each in ("final", rival))
        gain, margin = ours.primary - theirs.primary, 1.96 * noise(ours, theirs)
        figures = {"share": rows.mean(), "gain": gain, "low": gain - margin, "high": gain + margin}
        parts.append(Segment(name=name, **{key: round(float(each), 5) for key, each in figures.items()}))
    return Segments(window=window, rival=rival, parts=parts)


def _parts(data: Dataset, window: str, counted: Array) -> Iterator[tuple[str, Array]]:
    """Masks of the counted rows, by what is known of the user and the request. Each has enough users."""
    columns = [
        each for each in data.schema.columns if each.source != "item" and each.kind in ("category", "number")
    ]
    columns = sorted(columns, key=lambda each: each.kind == "number" and each.source == "context")[
        :MAX_COLUMNS
    ]
    rows = data.rows(window, ["user", "group", *(each.name for each in columns)]).filter(arrow(counted))

    users = numpy(rows["user"])
    is_known = np.isin(users, numpy(data.history(window, ["user"])["user"]))
    yield from Bins(is_known.astype(int), ["new users", "returning users"]).shown(users).items()

    _, first_rows, lists, sizes = np.unique(
        numpy(rows["group"]), return_index=True, return_inverse=True, return_counts=True
    )
    for size, mask in Bins.of_numbers(sizes[lists].astype(float), users, RANGES).shown(users).items():
        yield f"lists of {size} rows", mask

    # A category may cut across lists, as a page does where a user's rows are one list. The corrected metric
    # is a sum over a list, so under it only whole lists can be compared.
    common, ranking = data.common(), data.manifest.ranking
    may_cut_lists = not (ranking and ranking.is_weighted)
    for column in columns:
        values = numpy(rows[column.name])
        is_of_the_list = np.array_equal(values, values[first_rows[lists]], equal_nan=True)
        if not (is_of_the_list or (column.kind == "category" and may_cut_lists)):
            continue
        if column.kind == "number":
            bins = Bins.of_numbers(values, users, RANGES)
        else:
            spellings = common.values.get(column.name, [])[:VALUES]
            bins = Bins.of_keys(values, {code(each): each for each in spellings})
        for value, mask in bins.shown(users).items():
            yield f"{data.manifest.header(column.name)} = {value}", mask
