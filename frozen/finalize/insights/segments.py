"""Who gains and who loses: the portfolio against its rival on parts of one window."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.data.dataset.bins import Bins, has_enough_users
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.parquet import arrow, numpy
from frozen.judge.compare.slices import MIN_LISTS
from frozen.kit.codes import code
from frozen.kit.splits import whole_users
from frozen.params import INCUMBENT, POPULARITY
from frozen.records.comparison import judged
from frozen.records.final import Final
from frozen.records.insights import Segment, Segments
from frozen.scoring.measure import measure, noise
from frozen.scoring.prediction import Predictions

MAX_ROWS = 200_000
MAX_COLUMNS, VALUES, RANGES = 20, 4, 2
MAX_ITEM_COLUMNS, FEW_VALUES = 6, 30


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
    best_plain = max(plain, key=lambda name: judged(plain[name]))
    rival = INCUMBENT if INCUMBENT in models else best_plain

    users = pd.DataFrame({"user": data.truth(window).user})
    counted = whole_users(users, MAX_ROWS) & unseen.get(window, True)

    def measured(masks: Iterator[tuple[str, Array]]) -> Iterator[Segment]:
        for name, rows in masks:
            keep = np.flatnonzero(counted)[rows]
            if not 0 < len(keep) < len(rows) or (lists := data.lists(window, keep)).mixed < MIN_LISTS:
                continue
            ours, theirs = (measure(lists, models[each][window].take(keep)) for each in ("final", rival))
            gain, margin = ours.primary - theirs.primary, 1.96 * noise(ours, theirs)
            figures = {"share": rows.mean(), "gain": gain, "low": gain - margin, "high": gain + margin}
            yield Segment(name=name, **{key: round(float(each), 5) for key, each in figures.items()})

    parts, of_items = (list(measured(masks(data, window, counted))) for masks in (_parts, _by_item))
    return Segments(window=window, rival=rival, parts=parts, of_items=of_items)


def _by_item(data: Dataset, window: str, counted: Array) -> Iterator[tuple[str, Array]]:
    """Yield a mask of whole lists for each kind of item: those in which one of that kind was a positive."""
    names = data.schema.names("category", "item")[:MAX_ITEM_COLUMNS]
    rows, past = (
        data.rows(window, ["item", *names]).filter(arrow(counted)),
        data.history(window, ["item", *names]),
    )
    truth, common = data.truth(window), data.top_values()
    lists, is_positive, users = truth.group[counted], truth.label[counted] == 1, truth.user[counted]

    kinds = {"new items": ~np.isin(numpy(rows["item"]), numpy(past["item"]))}
    kinds["little-shown items"] = _is_small(numpy(rows["item"]), numpy(past["item"])) & ~kinds["new items"]
    for name in names:
        values, header = numpy(rows[name]), data.manifest.header(name)
        if data.manifest.profile.columns[name].distinct > FEW_VALUES:
            is_small = _is_small(values, numpy(past[name]))
            kinds |= {
                f"small {header}": is_small & (values != 0),
                f"large {header}": ~is_small & (values != 0),
            }
        else:
            kinds |= {
                f"{header} = {each}": values == code(each) for each in common.values.get(name, [])[:VALUES]
            }

    for kind, is_such in kinds.items():
        if has_enough_users(users[is_such & is_positive]):
            yield kind, np.isin(lists, lists[is_such & is_positive])


def _is_small(values: Array, past: Array) -> Array:
    """Return whether each value is among the rarest, which together have a third of history's rows."""
    counts = pd.Series(past).value_counts(ascending=True)
    return ~np.isin(values, counts.index[counts.cumsum() > len(past) / 3])


def _parts(data: Dataset, window: str, counted: Array) -> Iterator[tuple[str, Array]]:
    """Yield a mask of the counted rows for each segment of users or requests that has enough users."""
    usable = [each for each in data.schema.columns if each.source != "item"]
    usable = [each for each in usable if each.kind in ("category", "number")]
    usable.sort(key=lambda each: each.kind == "number" and each.source == "context")  # these seldom qualify
    columns = usable[:MAX_COLUMNS]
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
    common, ranking = data.top_values(), data.manifest.ranking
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
