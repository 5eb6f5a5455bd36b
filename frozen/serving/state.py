"""All of an export that changes without training. It is one file, so that replacing it is atomic."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from frozen.contracts import IS_NEW, SHOWN, Array, Columns
from frozen.files import open_atomic
from frozen.kit.grammar.expression import Expression
from frozen.kit.grammar.memory import Memory
from frozen.runner.formulas import Formulas
from frozen.serving.bundle import Bundle
from frozen.serving.observed import IDENTITY, Observed, identities, take
from frozen.serving.sides import Snapshot

FILE = "serving/state.pickle"
FOLDS_IN_A_HORIZON = 4


class Code(Protocol):
    """The version of frozen/ that fitted the members."""

    def module(self, name: str) -> ModuleType: ...


@dataclass(frozen=True)
class State:
    formulas: Mapping[str, dict[str, Expression]]
    """By member and by column."""
    memory: Memory | None
    transient: Sequence[str]
    """The columns, such as a session id, whose values never come back after the horizon."""
    newest: int
    """The latest logged time so far, from which the horizon is counted."""
    counted: Observed = field(default_factory=Observed)
    """With their outcomes so far."""
    earlier: Observed = field(default_factory=Observed)
    """With all their columns, if a member reads a user's earlier rows."""
    updated: Mapping[str, Snapshot] = field(default_factory=dict)
    folded_at: int = 0

    @classmethod
    def of_fit(cls, members: Mapping[str, Formulas], lead_in: Columns, bundle: Bundle, code: Code) -> Self:
        """Return the state at the end of history, from the rows that the fitted models' files begin with."""
        declared = {name: each.declared for name, each in members.items() if each.declared}
        if not declared:
            return cls({}, None, [], 0)

        formulas = code.module("frozen.runner.formulas").Formulas.of_all([members[name] for name in declared])
        past = formulas.past()
        memory = code.module("frozen.kit.grammar.memory").Memory.of(list(formulas.declared.values()), past)
        rows = {name: past.history[name].to_numpy() for name in past.history}
        transient = _transient(rows, bundle)
        state = cls(declared, memory, transient, int(rows.get(SHOWN, rows["time"]).max()))

        if bundle.feedback:
            state = replace(state, counted=Observed().plus(_for_counting(rows, identities(rows), bundle)))
        if lead_in:
            lead_in = lead_in | {IDENTITY: identities(lead_in)}
            state.counted.revise(lead_in[IDENTITY], {name: lead_in[name] for name in bundle.feedback})
            state = state.plus(lead_in, {}, bundle)
        return state.folded(bundle.horizon_ms)

    @classmethod
    def load(cls, folder: Path, code: Code) -> Self:
        stored: dict[str, Any] = pickle.loads((folder / FILE).read_bytes())
        formulas, memory = {}, None
        if stored["memory"]:
            read = code.module("frozen.kit.grammar.expression").Expression.from_json
            formulas = {
                member: {name: read(each) for name, each in own.items()}
                for member, own in stored["formulas"].items()
            }
            every = [each for own in formulas.values() for each in own.values()]
            memory = code.module("frozen.kit.grammar.memory").Memory(every, stored["memory"])
        return cls(
            formulas=formulas,
            memory=memory,
            transient=stored["transient"],
            newest=stored["newest"],
            counted=Observed().plus(stored["counted"]),
            earlier=Observed().plus(stored["earlier"]),
            updated={name: Snapshot(columns) for name, columns in stored["updated"].items()},
            folded_at=stored["newest"],
        )

    def save(self, folder: Path) -> None:
        """Write it with no class of Assay's, whose copy in each export has a name of its own."""
        stored = {
            "formulas": {
                member: {name: each.to_json() for name, each in own.items()}
                for member, own in self.formulas.items()
            },
            "memory": self.memory.stored() if self.memory else None,
            "transient": self.transient,
            "newest": self.newest,
            "counted": self.counted.whole(),
            "earlier": self.earlier.whole(),
            "updated": {name: side.columns for name, side in self.updated.items()},
        }
        with open_atomic(folder / FILE) as file:
            pickle.dump(stored, file)

    def plus(self, feed: Columns, for_members: Columns, bundle: Bundle) -> Self:
        """Return the state with these rows, of which some may only have gained outcomes."""
        is_new = feed[IS_NEW] > 0
        state = replace(
            self,
            memory=self.memory.plus(feed) if self.memory else None,
            newest=max(self.newest, int(feed[SHOWN].max())),
            counted=self.counted.plus(take(_for_counting(feed, feed[IDENTITY], bundle), is_new)),
            earlier=self.earlier.plus(for_members),
        )
        is_due = state.newest - state.folded_at > bundle.horizon_ms / FOLDS_IN_A_HORIZON
        return state.folded(bundle.horizon_ms) if is_due else state

    def folded(self, horizon: int) -> Self:
        """Return the state without the rows from before the horizon."""
        return replace(
            self,
            memory=self.memory.folded(self.newest, horizon, self.transient) if self.memory else None,
            counted=self.counted.since(self.newest - horizon),
            earlier=self.earlier.since(self.newest - horizon),
            folded_at=self.newest,
        )


def _for_counting(rows: Columns, identity: Array, bundle: Bundle) -> Columns:
    outcomes = {name: rows[name].astype(float) for name in bundle.feedback}
    return {IDENTITY: identity, SHOWN: rows[SHOWN]} | outcomes


def _transient(history: Columns, bundle: Bundle) -> list[str]:
    """Return the keys of which most values have been idle for a horizon, and none came back after one."""
    time, horizon, found = history["time"], bundle.horizon_ms, []
    for name in history.keys() & {"group", *bundle.block_schema.names("category", "context")}:
        is_filled = history[name] != 0
        times = pd.Series(time[is_filled]).groupby(history[name][is_filled], sort=False)
        if times.diff().max() <= horizon and np.mean(times.max() < time.max() - horizon) > 0.5:
            found.append(name)
    return sorted(found)
