"""What a log's first rows show of each column's role. Names only narrow the choice."""

import re
from dataclasses import dataclass, field

import pandas as pd

from agent.workspace import survey
from agent.workspace.survey import ColumnGuess
from frozen.data.audit.order_signs import LEAST_LISTS, orderers, positions
from frozen.data.read.raw_file import RawFile
from frozen.data.read.values import Cell
from frozen.data.spec.spec import squash

ROWS = 20_000
NEARLY_ALL = 0.98
RANDOM_ORDER = re.compile("random|shuffl|explor")


@dataclass
class Roles:
    item: str | None
    group: str | None = None
    is_request: bool = False
    """Whether the rows of a `group` were shown together, and not over a visit."""
    label: str | None = None
    positions: list[str] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)
    """Those that order the lists."""
    shuffled: str | None = None
    of_the_list: list[str] = field(default_factory=list)
    """The columns that are constant within a list, and so cannot tell what became of a row."""
    outcomes: list[str] = field(default_factory=list)
    """Those that are constant or empty wherever the label is negative."""


def find(file: RawFile, keys: dict[str, str | None], columns: list[ColumnGuess], label: str | None) -> Roles:
    """Return the roles. `keys` has the user, the item and the time, and `label` is one that is named so."""
    user, time = keys["user"], keys["time"]
    names = [*filter(None, keys.values()), *(each.name for each in columns)]
    rows = _cells(file, {name: Cell(file, name).text for name in names})
    flags = (
        _cells(file, {each.name: Cell(file, each.name).flag() for each in columns if each.binary}).fillna(0)
        == 1
    )
    roles = _item_and_group(rows, columns, user, keys["item"]) if user else Roles(keys["item"])
    group = roles.group
    lists = rows.groupby(
        [group] if group else list(filter(None, (user, time))) or rows.index, dropna=False
    ).ngroup()

    numbers = rows[[each.name for each in columns if each.threshold is not None]]
    numbers = numbers.drop(columns=[roles.item, group], errors="ignore")
    numbers = numbers.apply(pd.to_numeric, errors="coerce")
    roles.positions, roles.scores = positions(numbers, lists), orderers(numbers, lists)
    if group:
        roles.is_request = bool(roles.positions or (time and _is_constant(rows[time], lists)))
        roles.of_the_list = [each.name for each in columns if _is_constant(rows[each.name], lists)]
    if roles.positions:
        roles.shuffled = _shuffled(rows, flags, roles, numbers, lists)

    varying = flags.drop(columns=roles.of_the_list, errors="ignore")
    roles.label = label if label in flags else _top_of_the_funnel(varying)
    if roles.label:
        others = rows[[each.name for each in columns if each.name != roles.label]]
        roles.outcomes = _fixed_by_a_negative(others, flags[roles.label])
    return roles


def _item_and_group(rows: pd.DataFrame, columns: list[ColumnGuess], user: str, item: str | None) -> Roles:
    possible = [each for each in columns if _is_an_id(each.name, rows[each.name])]
    ids = [each.name for each in possible if each.kind == "category"]
    counters = [
        each.name for each in possible if each.kind == "number" and rows[each.name].str.isdigit().all()
    ]
    return Roles(item or _item(rows, ids, user), _request(rows, ids, user) or _request(rows, counters, user))


def _fixed_by_a_negative(rows: pd.DataFrame, label: pd.Series) -> list[str]:
    """Return the columns that vary, but not among the negatives."""
    overall, among_negatives = rows.nunique(dropna=False), rows[~label].nunique(dropna=False)
    return [name for name in rows if among_negatives[name] == 1 < overall[name]]


def _cells(file: RawFile, cells: dict[str, str]) -> pd.DataFrame:
    chosen = "".join(f", {cell}" for cell in cells.values())
    return (
        file.db.sql(f"SELECT 1 {chosen} FROM head LIMIT {ROWS}")
        .df()
        .iloc[:, 1:]
        .set_axis(list(cells), axis=1)
    )


def _is_an_id(name: str, values: pd.Series) -> bool:
    """Return whether it may name a thing that has several rows."""
    is_named_so = squash(name.partition(":")[0]).endswith("id")
    return bool((1 if is_named_so else survey.MAX_CATEGORIES) < values.nunique() <= 0.9 * len(values))


def _is_constant(values: pd.Series, within: pd.Series) -> bool:
    return bool((values.groupby(within).nunique(dropna=False) == 1).mean() >= NEARLY_ALL)


def _request(rows: pd.DataFrame, ids: list[str], user: str) -> str | None:
    """Return the finest id that parts each user's rows into lists. A session is coarser than its requests."""
    lists = [
        name
        for name in ids
        if _is_constant(rows[user], rows[name])
        and not _is_constant(rows[name], rows[user])
        and rows[name].value_counts().median() >= 2
    ]
    return max(lists, key=lambda name: rows[name].nunique(), default=None)


def _item(rows: pd.DataFrame, ids: list[str], user: str) -> str | None:
    """Return the finest id that users share, and that varies among one user's rows."""
    shared = [
        name
        for name in ids
        if not (_is_constant(rows[user], rows[name]) or _is_constant(rows[name], rows[user]))
    ]
    named = [name for name in shared if squash(name).endswith("id")]
    return max(named or shared, key=lambda name: rows[name].nunique(), default=None)


def _shuffled(
    rows: pd.DataFrame, flags: pd.DataFrame, roles: Roles, numbers: pd.DataFrame, lists: pd.Series
) -> str | None:
    """Return the flag of the lists that production's score does not order or, with no score, one named so."""
    for name in roles.of_the_list:
        if roles.scores and name in flags:
            is_set = flags[name]
            if lists[is_set].nunique() >= LEAST_LISTS and not orderers(
                numbers[is_set][roles.scores], lists[is_set]
            ):
                return name
        elif RANDOM_ORDER.search(squash(name)) and rows[name].nunique() <= 2:
            return name
    return None


def _top_of_the_funnel(flags: pd.DataFrame) -> str | None:
    """Return the flag that every other one implies, as a purchase implies a click."""
    tops = [name for name in flags if not flags[~flags[name]].any(axis=None)]
    return str(tops[0]) if len(tops) == 1 else None
