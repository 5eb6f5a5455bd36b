"""How the label varies with each found feature, among the rows of one list."""

import calendar
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from frozen.contracts import KEYS, SEEN, Array, Schema
from frozen.data.dataset.bins import Bins, CoarseTimeline, copies_between_rows
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.manifest import TopValues
from frozen.kit.codes import code
from frozen.kit.grammar import Expression, Timeline, formula
from frozen.records.final import Final
from frozen.records.insights import Effect
from frozen.runner.tables import as_frame
from frozen.training import candidate_store

MAX_ROWS = 1_000_000
RANGES, VALUES, MAX_CELLS = 6, 6, 8
MAX_CROSSED = 100
SWEEPS = 50
LEAST_INFORMATION = 2
"""In positives. With less, a cell's interval runs from a quarter of its rate to four times it."""
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)

Features = dict[str, Expression]

CALENDAR: dict[str, Callable[..., str]] = {
    "time_of_day": lambda step, hours, zone: f"{(step - 1) * hours}:00 to {min(step * hours, 24)}:00",
    "weekday": lambda day: calendar.day_name[day - 1],
    "weekend": lambda part: ("weekday", "weekend")[part - 1],
    "part_of_month": lambda part: f"from day {5 * part - 4}",
    "month": lambda month: calendar.month_name[month],
}
"""The name of a key's value, given that and the operator's arguments."""


def features(result: Final, schema: Schema) -> tuple[Features, Features]:
    """Return the features that the members found, and those that they were given as formulas.

    A block may call anything a finding. Only what reads as a formula is computed outside the sandbox.
    """
    found: Features = {}
    given: Features = {}
    for finding in result.findings:
        with suppress(*UNREADABLE):
            written = formula.write(Expression.from_json(finding.expression))
            found[finding.text] = formula.parse(written, schema)

    for member in result.portfolio.members:
        texts = candidate_store.find(member).params.get("expressions")
        if not isinstance(texts, list):
            continue
        with suppress(*UNREADABLE):
            expressions = [formula.parse(str(text), schema) for text in texts]
            given |= {str(each): each for each in expressions if str(each) not in found}
    return found, given


def of_features(data: Dataset, expressions: Features) -> dict[str, list[Effect]]:
    """Return each feature's effects on the latest rows of history, unless it cannot be drawn."""
    if not expressions:
        return {}
    read = {*KEYS, "label", *(name for each in expressions.values() for name in each.columns)}
    unread = {*data.schema.names(), *data.schema.outcomes} - read
    history = data.schema.mark(as_frame(data.latest_history("test", MAX_ROWS, unread)))
    exact, coarse = Timeline(history), CoarseTimeline(history, data.schema)
    lists, users, common = pd.factorize(history["group"])[0], history["user"].to_numpy(), data.top_values()

    found = {}
    for text, expression in expressions.items():
        with suppress(*UNREADABLE):
            rows = coarse if copies_between_rows(expression) else exact
            shown = _bins(expression, rows, users, common).shown(users)
            found[text] = _strongest(_effects(shown, history, lists)) if shown else []
    return {text: effects for text, effects in found.items() if len(effects) > 1}


def _bins(expression: Expression, rows: Timeline, users: Array, common: TopValues) -> Bins:
    operator, arguments = expression.operator, expression.arguments
    if operator == "both":
        first, second = (_bins(part, rows, users, common) for part in expression.parts)
        if len(first.names) * len(second.names) > MAX_CROSSED:
            return Bins.of_keys(first.index, {})
        return first.crossed(second, ", ")
    if operator == "band":
        return Bins.of_numbers(rows[arguments[0]], users, min(arguments[1], RANGES))

    values = rows[expression]
    if operator in CALENDAR:
        names = {key: CALENDAR[operator](key, *arguments) for key in np.unique(values).tolist()}
        return Bins.of_keys(values, names)
    if values.dtype.kind == "f":
        return Bins.of_numbers(values, users, RANGES)
    column = expression.columns[0]  # such as the category of `previous_key`
    return Bins.of_keys(values, {code(each): each for each in common.values.get(column, [])[:VALUES]})


def _effects(named: dict[str, Array], history: pd.DataFrame, lists: Array) -> list[Effect]:
    """Return each cell's rate, from a Poisson fit with a level for each list. Other rows share a cell."""
    cell = np.select(list(named.values()), range(len(named)), len(named))
    label = history["label"].to_numpy()
    seen = history[SEEN].to_numpy() if SEEN in history else np.ones(len(label))
    in_list, in_cell = np.bincount(lists, label), np.bincount(cell, label)

    # Half a positive on each side keeps a cell with none from reaching zero.
    rate = np.ones(len(in_cell))
    for _ in range(SWEEPS):
        level = in_list / np.bincount(lists, seen * rate[cell])
        rate = (in_cell + 0.5) / (np.bincount(cell, seen * level[lists]) + 0.5)
        rate /= rate[cell].mean()

    effects, expected = [], seen * rate[cell]
    for at, (name, rows) in enumerate(named.items()):
        # A list says nothing of a cell that holds all of its rows, or none.
        part = np.bincount(lists, expected * rows) / np.bincount(lists, expected)
        information = in_list @ (part * (1 - part))
        if information >= LEAST_INFORMATION:
            margin = np.exp(1.96 * (1 - rows.mean()) / np.sqrt(information))
            figures = {
                "share": rows.mean(),
                "rate": rate[at],
                "low": rate[at] / margin,
                "high": rate[at] * margin,
            }
            effects.append(Effect(cell=name, **{key: round(float(each), 4) for key, each in figures.items()}))
    return effects


def _strongest(effects: list[Effect]) -> list[Effect]:
    """Return the cells that are most surely unlike the average, since a cross has many."""
    by_clarity = sorted(effects, key=lambda each: -max(each.low, 1 / max(each.high, 1e-9)))
    return [each for each in effects if each in by_clarity[:MAX_CELLS]]
