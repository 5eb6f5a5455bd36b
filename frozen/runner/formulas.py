"""The formulas that blocks declare with `ctx.formulas`, as columns that the harness computes.

A fit's state file begins with them, and with the columns of history that they read. So rows to score get
their columns from a process that loads no block and no pickle, and a fitted model need not hold history.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import pandas as pd

from frozen.contracts import KEYS, Array, Columns, Schema, is_hidden
from frozen.kit.grammar import Expression, Timeline, parse
from frozen.runner.parts import CachedParts
from frozen.runner.plan import IS_FRESH, SAMPLE
from frozen.runner.tables import StoredColumn, StoredTable, write_note

NOTE = "formulas"


class Formulas:
    """Some formulas, by their columns' names, and the history whose rows they may use."""

    def __init__(self, history: StoredTable, schema: Schema) -> None:
        self.declared: dict[str, Expression] = {}
        self._history, self._schema = history, schema

    @classmethod
    def load(cls, state: Path, schema: Schema) -> Self:
        stored = StoredTable(state)
        found = cls(stored, schema)
        found.declared = {name: Expression.from_json(each) for name, each in stored.notes.get(NOTE, [])}
        return found

    @classmethod
    def of_all(cls, members: Sequence[Self]) -> Self:
        """Return the formulas of several models that were fitted on one history."""
        history = StoredTable()
        found = cls(history, members[0]._schema)
        for each in members:
            history.columns |= each._history.columns
            found.declared |= {repr(expression): expression for expression in each.declared.values()}
        return found

    def save(self, file: BinaryIO) -> None:
        if self.declared:
            write_note(file, NOTE, [[name, each.to_json()] for name, each in self.declared.items()])
            for name in self._read_columns():
                self._history.columns[name].write(file, name)

    def declare(self, formulas: Mapping[str, Any], parts: CachedParts) -> Columns:
        """Add these, and return their values for the rows that the model trains on."""
        taken = {*KEYS, "label", *self._schema.names(), *self._schema.outcomes}
        for name, formula in formulas.items():
            expression = formula if isinstance(formula, Expression) else parse(formula, self._schema)
            if name in taken or is_hidden(name) or self.declared.setdefault(name, expression) != expression:
                raise ValueError(f"ctx.formulas: there is a column named {name!r} already")

        past, sample = self.past(), self._history.columns.get(SAMPLE)

        def compute(expression: Expression) -> Array:
            return past[expression] if sample is None else past[expression][sample.values]

        def column(each: Expression) -> Array:
            is_bare = not each.size
            return compute(each) if is_bare else parts.of_history(each.to_json(), lambda: compute(each))

        return {name: column(self.declared[name]) for name in formulas}

    def past(self, keeps_all: bool = False, latest: int | None = None) -> Timeline:
        """Return the timeline of history, or of its `latest` rows. With `keeps_all`, it drops nothing."""
        history = self._history.frame(self._read_columns())
        if latest:
            history = history[-latest:].reset_index(drop=True)
        return Timeline(self._schema.mark(history), keeps_all=keeps_all)

    def attach(self, rows: pd.DataFrame, past: Timeline | None = None) -> pd.DataFrame:
        """Return rows to score with a column for each formula. A `past` that is given again saves work."""
        if not self.declared:
            return rows
        timeline = Timeline(rows, past or self.past())
        columns = {name: timeline[expression] for name, expression in self.declared.items()}
        return self._schema.mark(pd.concat([rows, pd.DataFrame(columns, rows.index, copy=False)], axis=1))

    @property
    def is_fresh(self) -> bool:
        """Whether any of them may hold an outcome that arrives after history."""
        return bool(self._schema.feedback) and any(each.reads_outcomes for each in self.declared.values())

    def write_columns(self, tables: Mapping[Path, Sequence[pd.DataFrame]], feed: pd.DataFrame | None) -> None:
        """Write to each path the columns of its tables, end to end.

        No table sees another's rows. With a `feed`, they see its rows in place of their own.
        """
        with ExitStack() as stack:
            files = {path: stack.enter_context(path.open("wb")) for path in tables}
            if not self.declared:
                return
            past = self.past() if feed is None else Timeline(feed, self.past())
            # History comes from a file that the blocks' process wrote, and its rules guard the feed.
            if feed is not None and past.feedback.rules != self._schema.feedback:
                raise ValueError("the fitted model's history has lost its cut-offs")
            timelines = {
                path: [Timeline(rows, past, counts=feed is None) for rows in tables[path]] for path in tables
            }
            for file in files.values():
                write_note(file, IS_FRESH, self.is_fresh)

            # A formula at a time, so that history is sorted for it once, and need not stay in memory.
            for name, expression in self.declared.items():
                for path, file in files.items():
                    values = np.concatenate([rows[expression] for rows in timelines[path]])
                    StoredColumn(values).write(file, name)
                    for rows in timelines[path]:
                        rows.forget()

    def _read_columns(self) -> list[str]:
        read = (name for each in self.declared.values() for name in each.columns)
        timing = (
            [*self._schema.feedback, *filter(is_hidden, self._history.columns)]
            if self._schema.feedback
            else []
        )
        return list(dict.fromkeys([*KEYS, *read, *timing]))
