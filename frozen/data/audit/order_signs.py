"""Signs that production ranked a log whose spec does not say so."""

from datetime import date

import numpy as np
import pandas as pd

from frozen.data.read.arrivals import Outcomes
from frozen.data.read.sql import Database, one_value, quoted
from frozen.data.spec.cuts import between
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec
from frozen.scoring.checks.order import LEAST_AGREEMENT
from frozen.scoring.slates import ShownLists, is_clearly_above

SAMPLE_ROWS = 4000
LEAST_LISTS, LEAST_SIZE = 10, 3
MOSTLY = 0.75
"""Some lists may have been shuffled, or cut short."""


def notices(db: Database, spec: Spec, outcomes: Outcomes, test_start: date) -> list[str]:
    if spec.position:
        return []
    columns = declared(spec, "context") | outcomes
    headers = {each.name: header for each, header in columns.items() if each.kind in ("number", "category")}
    cells = [f"try_cast({quoted(name)} AS FLOAT) AS {quoted(name)}" for name in headers]

    key = '"group"' if spec.group else "raw_user || '@' || _clock"
    rows = f"FROM log WHERE {between(None, test_start)}"
    thinning = one_value(db, f"SELECT count(*) {rows}") // SAMPLE_ROWS + 1
    chosen = [f"{key} AS _list", "_clock", *cells]
    if spec.incumbent:
        chosen.append("incumbent")
    is_drawn = f"md5_number_lower({key}) % {thinning} = 0"
    sample = db.sql(f"SELECT {', '.join(chosen)} {rows} AND {is_drawn} LIMIT {5 * SAMPLE_ROWS}").df()

    lists = sample.pop("_list")
    found = [position_notice(headers[name]) for name in positions(sample[list(headers)], lists)]
    orders = sample.index, sample.sort_values("_clock", kind="stable").index
    if spec.incumbent and any(_follows(sample["incumbent"][rows], lists[rows]) for rows in orders):
        found.append(order_notice(spec.incumbent))
    return found


def positions(numbers: pd.DataFrame, lists: pd.Series) -> list[str]:
    """Return the columns that count each list's rows, from 0 or 1 and with few gaps."""
    numbers, lists = _long_lists(numbers.loc[:, (numbers % 1 == 0).all() & (numbers.min() >= 0)], lists)
    by_list = numbers.groupby(lists)
    size = by_list.size()
    counts = by_list.nunique().eq(size, axis=0) & (by_list.min() <= 1) & by_list.max().le(1.5 * size, axis=0)
    return _mostly(counts)


def orderers(numbers: pd.DataFrame, lists: pd.Series) -> list[str]:
    """Return the columns that fall from each row of a list to the next."""
    numbers, lists = _long_lists(numbers, lists)
    changes = numbers.groupby(lists).diff().groupby(lists)
    return _mostly((changes.max() <= 0) & (changes.median() < 0))


def position_notice(header: str) -> str:
    return (
        f"Column {header!r} looks like each row's position in its list. People choose what is on top, so "
        "name it as `position`, and not under `context`, to have the results corrected for that."
    )


def order_notice(header: str) -> str:
    return (
        f"The score in {header!r} orders the lists, and people choose what is on top. With no `position`, "
        "every comparison favours it. Name it as `incumbent`, beside a `position`, to have that corrected."
    )


def _follows(score: pd.Series, lists: pd.Series) -> bool:
    """Return whether a score or a rank goes with the order of each list's rows, even after some reranking."""
    if score.empty:
        return False
    shown = ShownLists({"group": pd.factorize(lists)[0], "position": np.arange(len(lists))})
    agreement = shown.agreement(score.to_numpy()[shown.order])[shown.size > 1]
    return is_clearly_above(agreement, LEAST_AGREEMENT) or is_clearly_above(-agreement, LEAST_AGREEMENT)


def _long_lists(numbers: pd.DataFrame, lists: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    is_long = lists.map(lists.value_counts()) >= LEAST_SIZE
    return numbers[is_long], lists[is_long]


def _mostly(holds: pd.DataFrame) -> list[str]:
    return [str(name) for name in holds if len(holds) >= LEAST_LISTS and holds[name].mean() >= MOSTLY]
