"""An exported portfolio. It runs in the caller's process, with no sandbox."""

import dataclasses
import shutil
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from frozen import scratch
from frozen.candidate import Candidate
from frozen.contracts import CUTOFF, IS_NEW, SHOWN, Array, Columns, Schema
from frozen.data.spec.columns import LOGGED_DAY
from frozen.data.spec.spec import squash
from frozen.errors import AssayError
from frozen.kit.grammar.rowwise import entries
from frozen.kit.grammar.timeline import HistoryCache
from frozen.runner.fitted import FittedModel, score_seeds
from frozen.scoring.fusion import fuse_scores
from frozen.serving import bundle, training_profile
from frozen.serving.intake import Intake, Table
from frozen.serving.observed import IDENTITY, take
from frozen.serving.plain_rows import PlainRows, once_for_each_table
from frozen.serving.sides import Snapshot
from frozen.serving.state import State
from frozen.serving.training_profile import TrainingProfile

TIMELINE = "frozen.kit.grammar.timeline"


class FittingCode(Protocol):
    """The version of frozen/ that fitted the members."""

    def module(self, name: str) -> ModuleType: ...

    def restore(self, blocks: dict[str, str], state: Path) -> tuple[dict[str, ModuleType], Any]: ...


class Counts(NamedTuple):
    """What became of the rows that were given to `observe`."""

    new: int
    repeated: int
    """They had been counted, and may have gained outcomes."""
    too_old: int


class Model:
    """The portfolio, ready to score. The loader finds it by this name in every version's runtime."""

    def __init__(self, folder: Path, fitted_by: FittingCode) -> None:
        self._folder, self._code = folder, fitted_by
        self._bundle = found = bundle.Bundle.model_validate_json((folder / bundle.FILE).read_bytes())
        self._schema, self._state = found.block_schema, State.load(folder, fitted_by)
        self._members = {
            name: _LoadedMember(folder, name, fitted_by, self._schema, found.seeds)
            for name in found.portfolio.members
        }
        self._same_features = self._share_features()
        self._caching_history = _history_cache(fitted_by, len(self._members) * len(found.seeds))

        serving = folder / training_profile.FOLDER
        self._profile = TrainingProfile.load(serving)
        self._sides = {name: Snapshot.load(serving / f"{name}s.parquet") for name in found.spec.sides()}
        for side in self._state.updated.values():
            self._learn(side.columns)

        # Calls to score take turns, since a member's own code need not be safe for threads. A change is made
        # beside them, and takes their lock only to put the new state in place.
        self._scoring, self._changing = threading.Lock(), threading.Lock()
        self._scored, self._observed = (Intake(found, self._profile, self._sides) for _ in range(2))

    @property
    def outcome_columns(self) -> list[str]:
        """The columns in which `observe` and `recent` may give outcomes."""
        return self._bundle.feed_headers()

    def score(self, frame: pd.DataFrame, recent: pd.DataFrame | None = None) -> Array:
        """Return one score for each row, in the frame's order. `recent` holds earlier rows, for this call."""
        _check_frames("score", frame, frame if recent is None else recent)
        if not len(frame):
            return np.zeros(0)

        with self._scoring, self._caching_history(), _as_value_error():
            state = self._state
            table = self._scored.to_score(frame, recent, state)
            scores = self._member_scores(table, state)

        for notice in table.notices:
            warnings.warn(notice, stacklevel=2)
        return fuse_scores(self._bundle.portfolio, scores, table.rows["group"][table.places])

    def observe(self, frame: pd.DataFrame) -> Counts:
        """Count whole lists, with the outcomes that are known so far. A list that comes again counts once."""
        _check_frames("observe", frame)
        self._refuse_if_older()
        if self.outcome_columns and not {*map(squash, self.outcome_columns)} & {
            *map(squash, map(str, frame))
        }:
            names = " or ".join(map(repr, self.outcome_columns))
            advice = "If the outcomes are not known yet, give the column with empty cells."
            warnings.warn(f"The frame has no {names}, so only its impressions count. {advice}", stacklevel=2)

        with self._changing, _as_value_error():
            table = self._observed.to_observe(frame, self._state) if len(frame) else None
            if table is None:
                return Counts(0, 0, len(frame))

            rows = take(table.rows, np.sort(table.places))
            kept = [*self._observed.names, IDENTITY, SHOWN, LOGGED_DAY, CUTOFF] * self._observed.keeps_rows
            state = self._state.plus(rows, {name: rows[name][rows[IS_NEW]] for name in kept}, self._bundle)
            with self._scoring:
                repeated = take(
                    {name: rows[name] for name in (IDENTITY, *self._bundle.feedback)}, ~rows[IS_NEW]
                )
                state.counted.revise(repeated.pop(IDENTITY), repeated)
                self._state = state

        new = int(rows[IS_NEW].sum())
        return Counts(new, len(table.places) - new, len(frame) - len(table.places))

    def update(
        self,
        *,
        items: pd.DataFrame | None = None,
        users: pd.DataFrame | None = None,
        tables: Mapping[str, pd.DataFrame] | None = None,
    ) -> None:
        """Take new or changed rows of the side tables. Each of the spec's `tables` goes by its key."""
        spec = self._bundle.spec
        names = {"items": "item", "users": "user"}
        names |= {table.key: f"table{number}" for number, table in enumerate(spec.tables, 1)}
        frames = {"items": items, "users": users, **(tables or {})}
        with self._changing, _as_value_error():
            updated, changes = dict(self._state.updated), []
            for given, frame in ((given, frame) for given, frame in frames.items() if frame is not None):
                _check_frames("update", frame)
                if names.get(given) not in self._sides:
                    raise ValueError(f"this model has no table for {given!r}")
                if len(frame):
                    name = names[given]
                    changes.append(self._observed.reader.side_rows(name, frame))
                    updated[name] = updated.get(name, self._sides[name]).updated(changes[-1])
            with self._scoring:
                self._state = dataclasses.replace(self._state, updated=updated)
                for rows in changes:
                    self._learn(rows)

    def save(self, folder: str | Path) -> None:
        """Write the same weights with today's state, to a new folder or over a copy of this export."""
        target = Path(folder).resolve()
        with self._changing:
            state = self._state.folded(self._bundle.horizon_ms)
            if self._is_in(target):
                state.save(target)
                return
            if target.exists() and (not target.is_dir() or any(target.iterdir())):
                raise ValueError(f"{folder} holds something other than this model. Give a new folder.")
            if not self._is_in(self._folder) or target.is_relative_to(self._folder):
                raise ValueError(
                    f"the weights are copied from {self._folder}, which is gone, or holds {folder}"
                )
            with scratch.replacing(target) as draft:
                shutil.copytree(self._folder, draft)
                state.save(draft)

    def _member_scores(self, table: Table, state: State) -> dict[str, Array]:
        rows, timeline = table.rows, None
        if state.memory:
            # Rows of one moment cannot count for each other.
            counts = bool(np.ptp(rows["time"]) or np.ptp(rows[CUTOFF]))
            timeline = self._code.module(TIMELINE).Timeline(rows, state.memory, keeps_all=True, counts=counts)

        def rows_for(member: str) -> Any:
            columns = {name: rows[name] for name in self._scored.names}
            if timeline is not None:
                columns |= {name: timeline[each] for name, each in state.formulas.get(member, {}).items()}
            if member in self._bundle.read_earlier_rows:
                return self._schema.mark(pd.DataFrame(columns, copy=False))
            return PlainRows(take(columns, table.places))

        given = {name: rows_for(name) for name in {*self._same_features.values()}}
        scores = {name: each.score(given[self._same_features[name]]) for name, each in self._members.items()}
        return scores | {name: scores[name][table.places] for name in self._bundle.read_earlier_rows}

    def _share_features(self) -> dict[str, str]:
        """Return, for each member, the first that has its features. Released ones that scan often do."""
        first: dict[Hashable, str] = {}
        found = {}
        for name, member in self._members.items():
            formulas = tuple(self._state.formulas.get(name, {}).items())
            may_share = formulas and name not in self._bundle.read_earlier_rows
            found[name] = first.setdefault(formulas if may_share else name, name)
            if may_share:
                member.share_transform(self._members[found[name]])
        return found

    def _learn(self, side: Columns) -> None:
        for name, values in side.items():
            if values.dtype.kind != "f":
                self._profile.learn(name, entries(values)[1])

    def _is_in(self, folder: Path) -> bool:
        with suppress(OSError, ValueError):
            return bundle.Bundle.model_validate_json((folder / bundle.FILE).read_bytes()) == self._bundle
        return False

    def _refuse_if_older(self) -> None:
        try:
            self._code.module("frozen.kit.grammar.memory")
        except ModuleNotFoundError:
            raise ValueError(
                "an earlier Assay fitted this model, which cannot observe. Export it again with --refit"
            ) from None


def _check_frames(method: str, *frames: object) -> None:
    if not all(isinstance(frame, pd.DataFrame) for frame in frames):
        raise TypeError(f"{method} takes pandas DataFrames that are laid out like the log")


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except AssayError as error:
        raise ValueError(str(error)) from None


def _history_cache(code: FittingCode, size: int) -> Callable[[], AbstractContextManager[None]]:
    """Return a context in which the members' kit keeps what it has computed from `size` histories."""
    try:
        timeline = code.module(TIMELINE)
    except ModuleNotFoundError:  # Assay 0.1.0 had no grammar
        return nullcontext
    if hasattr(timeline, "PASTS"):  # Assay 0.2.0 had one cache for each copy of the kit
        timeline.PASTS.room = size
        return nullcontext
    cache: HistoryCache = timeline.HistoryCache(size)
    return cache.in_use


class _LoadedMember:
    """One candidate of the portfolio, with its fitted models."""

    def __init__(self, folder: Path, name: str, code: FittingCode, schema: Schema, seeds: list[int]) -> None:
        candidate = Candidate.load(folder / "candidates" / name)
        blocks, state = code.restore(candidate.blocks, folder / "models" / f"{name}.bin")
        self._seeds = seeds
        self._infer, self._combine = blocks["infer"].infer, blocks["combine"].combine
        # Assay 0.1.0 kept one transform beside all the seeds' models.
        models = state if isinstance(state, list) else [(state[0], fitted) for fitted in state[1]]
        self._models = [FittedModel(*model) for model in models]

        # An older version's Schema has fewer fields.
        contracts = code.module("frozen.contracts")
        fields = {each.name: getattr(schema, each.name) for each in dataclasses.fields(contracts.Schema)}
        self._contexts = {
            seed: contracts.Context(contracts.Schema(**fields), candidate.params, _seed=seed)
            for seed in seeds
        }

    def share_transform(self, first: "_LoadedMember") -> None:
        transform = once_for_each_table(first._models[0].transform)
        self._models = [model._replace(transform=transform) for model in self._models]

    def score(self, rows: pd.DataFrame) -> Array:
        scores, _ = score_seeds(
            self._models,
            rows,
            self._seeds,
            self._infer,
            begin=lambda seed: self._contexts[seed],
            has_drawn=lambda ctx: ctx.drew,
        )
        return np.asarray(self._combine(scores, self._contexts[self._seeds[0]]), float)
