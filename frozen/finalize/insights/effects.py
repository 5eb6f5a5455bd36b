"""How the label varies with each found feature, among the rows of one list."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from frozen.contracts import KEYS, SEEN, Array, Finding, Schema
from frozen.data.dataset.bins import Bins, CoarseTimeline, copies_between_rows, has_enough_users
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.manifest import TopValues
from frozen.finalize.insights.wording import (
    MISSING,
    OTHERS,
    SECONDS_IN,
    YES_OR_NO,
    Wording,
    has_units,
    in_range,
    most_telling,
)
from frozen.kit.codes import code
from frozen.kit.grammar import Expression, Timeline, formula
from frozen.kit.splits import stretches
from frozen.records.final import Final
from frozen.records.insights import Effect
from frozen.refusal import Refused
from frozen.runner.tables import as_frame
from frozen.training import candidate_store
from frozen.training.own_features import own_features
from frozen.training.queue import Queue

MAX_ROWS, MAX_OWN_ROWS = 400_000, 200_000
RANGES, VALUES, MAX_CELLS = 6, 6, 8
RANKS, RANK_NAMES = 5, {3: ["middle"], 4: ["low", "high"], 5: ["low", "middle", "high"]}
MAX_CROSSED, CROSS = 100, "\x1f"
LEAST_SHARE = 0.1
"""With fewer of the rows in cells that have names, a plot says too little."""
UNITS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
SWEEPS = 50
LEAST_INFORMATION = 2
"""In positives. With less, a cell's interval runs from a quarter of its rate to four times it."""
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)

CALENDAR: dict[str, Callable[..., str]] = {
    "time_of_day": lambda step, hours, zone: f"{(step - 1) * hours}:00 to {min(step * hours, 24)}:00",
    "weekday": lambda day: calendar.day_name[day - 1],
    "weekend": lambda part: ("weekday", "weekend")[part - 1],
    "part_of_month": lambda part: f"from day {5 * part - 4}",
    "month": lambda month: calendar.month_name[month],
}
"""The name of a key's value, given that and the operator's arguments."""


def plot(result: Final, queue: Queue) -> dict[str, list[Effect]]:
    """Return the effects of each finding that can be drawn, by its text, and give each its sentence."""
    if not result.findings:
        return {}
    data, wording = queue.data, Wording(queue.data.manifest)
    formulas = _formulas(result.findings, data.schema)
    found = _of_formulas(data, formulas, wording) if formulas else {}
    if any(not finding.expression for finding in result.findings):
        found |= _of_own_features(result, queue, wording)

    def sentence(text: str) -> str:
        if text in found:
            return found[text].sentence
        return wording.without_a_size(wording.name(formulas[text]) if text in formulas else repr(text))

    result.findings = [replace(finding, sentence=sentence(finding.text)) for finding in result.findings]
    return {text: each.effects for text, each in found.items()}


class Plot(NamedTuple):
    effects: list[Effect]
    sentence: str


def _formulas(findings: list[Finding], schema: Schema) -> dict[str, Expression]:
    """A block may call anything a finding. Only what reads as a formula is computed outside the sandbox."""
    found = {}
    for finding in findings:
        with suppress(*UNREADABLE):
            found[finding.text] = formula.parse(
                formula.write(Expression.from_json(finding.expression)), schema
            )
    return found


def _of_formulas(data: Dataset, formulas: dict[str, Expression], wording: Wording) -> dict[str, Plot]:
    read = {*KEYS, "label", *(name for each in formulas.values() for name in each.columns)}
    unread = {*data.schema.names(), *data.schema.outcomes} - read - {*data.schema.feedback}
    history = data.schema.mark(as_frame(data.latest_history("test", MAX_ROWS, unread)))
    exact, coarse = Timeline(history), CoarseTimeline(history, data.schema)
    users, common = history["user"].to_numpy(), data.top_values()

    def drawn(expression: Expression) -> Plot | None:
        # Where rows were stamped at the action, the clock keeps only their order.
        is_only_an_order = data.manifest.time_is == "acted" and expression.operator in SECONDS_IN
        if (is_only_an_order or not has_units(expression)) and exact[expression].dtype.kind == "f":
            return _in_words(exact[expression], partial(wording.at, expression=expression), history, wording)
        rows = coarse if copies_between_rows(expression) else exact
        effects = _whole(_bins(expression, rows, users, common), history)
        telling = most_telling(effects)
        if telling and sum(each.share for each in effects if each.cell != OTHERS) > LEAST_SHARE:
            sentence = wording.sentence(wording.where(expression, telling.cell.split(CROSS)), telling)
            return Plot(
                [each.model_copy(update={"cell": each.cell.replace(CROSS, ", ")}) for each in effects],
                sentence,
            )
        # A key whose values are many, or have no names, is told by how each has done before.
        return drawn(Expression("rate", expression)) if exact[expression].dtype.kind != "f" else None

    found = {}
    for text, expression in formulas.items():
        with suppress(*UNREADABLE):
            if each := drawn(expression):
                found[text] = each
    return found


def _of_own_features(result: Final, queue: Queue, wording: Wording) -> dict[str, Plot]:
    data, found = queue.data, dict[str, Plot]()
    table = data.latest_history("test", MAX_OWN_ROWS)
    history = table.select(
        [name for name in (*KEYS, "label", SEEN) if name in table.column_names]
    ).to_pandas()
    wanted = {finding.text for finding in result.findings if not finding.expression}
    for member in result.portfolio.members:
        if wanted <= found.keys():
            break
        with suppress(Refused):
            features = own_features(candidate_store.find(member), table, data.schema, queue.runner)
            for name in wanted.intersection(features).difference(found):
                if each := _in_words(features[name], partial(in_range, name=repr(name)), history, wording):
                    found[name] = each
    return found


def _in_words(
    values: Array, clause: Callable[[str], str], history: pd.DataFrame, wording: Wording
) -> Plot | None:
    """Return the plot of a number with no unit. Its ranges are named by rank, and give no value away."""
    ranked = _ranked(values, history["user"].to_numpy())
    effects = _whole(ranked.plus(MISSING, np.isnan(values)), history)
    telling = most_telling([each for each in effects if each.cell != MISSING])
    if not telling:
        return None
    # The top range is the easiest to picture, unless it hardly differs.
    clear = (each for each in effects if abs(np.log(each.rate)) >= abs(np.log(telling.rate)) / 2)
    told = next((each for each in clear if each.cell == "highest"), telling)
    return Plot(effects, wording.sentence(clause(told.cell), told))


def _ranked(values: Array, users: Array) -> Bins:
    bins = Bins.of_numbers(values, users, RANKS)
    count = len(bins.names)
    between = RANK_NAMES.get(count) or [f"{place} of {count}" for place in range(2, count)]
    return Bins(bins.index, ["lowest", *between, "highest"] if count > 1 else ["any"] * count)


def _bins(expression: Expression, rows: Timeline, users: Array, common: TopValues) -> Bins:
    operator, arguments = expression.operator, expression.arguments
    if operator == "both":
        first, second = (_bins(part, rows, users, common) for part in expression.parts)
        if len(first.names) * len(second.names) > MAX_CROSSED:
            return Bins.of_keys(first.index, {})
        return first.crossed(second, CROSS)

    number, count = (arguments[0], min(arguments[1], RANGES)) if operator == "band" else (expression, RANGES)
    values = rows[number]
    if operator in CALENDAR:
        return Bins.of_keys(
            values, {key: CALENDAR[operator](key, *arguments) for key in np.unique(values).tolist()}
        )
    if values.dtype.kind != "f":
        column = expression.columns[0]  # such as the category of `previous_key`
        return Bins.of_keys(values, {code(each): each for each in common.values.get(column, [])[:VALUES]})

    if operator in YES_OR_NO:
        bins = Bins.of_keys(np.nan_to_num(values, nan=-1).astype(np.int64), {0: "no", 1: "yes"})
    elif number.operator in SECONDS_IN:
        bins = _durations(values * SECONDS_IN[number.operator], users, count)
    else:
        bins = Bins.of_numbers(values, users, count) if has_units(number) else _ranked(values, users)
    return bins.plus(MISSING, np.isnan(values))


def _durations(seconds: Array, users: Array, count: int) -> Bins:
    """Return ranges in the largest unit of which the shorter durations have a few."""
    short = pd.Series(seconds).abs().quantile(0.25)
    unit = next((name for name, length in UNITS.items() if short >= 2 * length), "seconds")
    bins = Bins.of_numbers(seconds / UNITS[unit], users, count)
    return Bins(bins.index, [re.sub(r"(\d)( or \w+)?$", rf"\1 {unit}\2", name) for name in bins.names])


def _whole(bins: Bins, history: pd.DataFrame) -> list[Effect]:
    """Return the effects of the clearest cells, and of one more that holds every other row."""
    # A list that spans stretches is cut. Its level would hold the earlier labels that a feature is made of,
    # which turns the feature's effect round.
    users, lists = (
        history["user"].to_numpy(),
        history.groupby(["group", stretches(history)]).ngroup().to_numpy(),
    )
    shown = bins.shown(users)
    effects = _effects(shown, history, lists) if shown else []
    by_clarity = sorted(effects, key=lambda each: -max(each.low, 1 / max(each.high, 1e-9)))
    kept = {each.cell: shown[each.cell] for each in effects if each in by_clarity[:MAX_CELLS]}
    others = ~np.any([np.zeros(len(users), bool), *kept.values()], axis=0)
    if kept and has_enough_users(users[others]):
        effects = _effects(kept | {OTHERS: others}, history, lists)
    else:
        effects = [each for each in effects if each.cell in kept]
    return effects if len(effects) > 1 else []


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
