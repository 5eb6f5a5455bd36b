"""An exported portfolio. It runs in the caller's process, with no sandbox."""

import dataclasses
import threading
import warnings
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import pandas as pd

from frozen.candidate import Candidate
from frozen.contracts import Array, Schema
from frozen.data.spec.layout import declared
from frozen.errors import AssayError
from frozen.kit.grammar.timeline import HistoryCache, Timeline
from frozen.runner.fitted import FittedModel, score_seeds
from frozen.runner.formulas import Formulas
from frozen.runner.tables import StoredTable
from frozen.scoring.fusion import fuse_scores
from frozen.serving import bundle, training_profile
from frozen.serving.frames import FrameReader


class FittingCode(Protocol):
    """The version of frozen/ that fitted the members."""

    def module(self, name: str) -> ModuleType: ...

    def restore(
        self, blocks: dict[str, str], state: Path, start: int
    ) -> tuple[dict[str, ModuleType], Any]: ...


class Model:
    """The portfolio, ready to score. The loader finds it by this name in every version's runtime."""

    def __init__(self, folder: Path, fitted_by: FittingCode) -> None:
        self._bundle = found = bundle.Bundle.model_validate_json((folder / bundle.FILE).read_bytes())
        spec = found.spec
        self._schema = Schema(tuple(declared(spec)), found.outcomes, spec.time_zone, found.together, spec.k)
        self._reader = FrameReader(found, folder / training_profile.FOLDER)
        self._members = {
            name: _LoadedMember(folder, name, fitted_by, self._schema, found.seeds)
            for name in found.portfolio.members
        }
        self._pasts: dict[Hashable, Timeline] = {}
        self._lock = threading.Lock()
        self._caching_history = _history_cache(fitted_by, len(self._members) * len(found.seeds))

    def score(self, frame: pd.DataFrame, recent: pd.DataFrame | None = None) -> Array:
        """Return one score for each row, in the frame's order. `recent` holds earlier impressions."""
        if not isinstance(frame, pd.DataFrame) or not isinstance(recent, pd.DataFrame | None):
            raise TypeError("score takes pandas DataFrames that are laid out like the log")
        if not len(frame):
            return np.zeros(0)

        # One call at a time, since a member's own code need not be safe for threads.
        with self._lock, self._caching_history():
            try:
                rows = self._reader.read(frame, recent)
            except AssayError as error:
                raise ValueError(str(error)) from None
            table = self._schema.mark(rows.table)
            tables = self._with_formulas(table)
            scores = {name: each.score(tables[name])[rows.places] for name, each in self._members.items()}

        for notice in rows.notices:
            warnings.warn(notice, stacklevel=2)
        return fuse_scores(self._bundle.portfolio, scores, table["group"].to_numpy()[rows.places])

    def _with_formulas(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return each member's rows. Members that declared the same formulas share the work."""
        tables, computed = dict.fromkeys(self._members, table), {}
        for name, member in self._members.items():
            if member.formulas:
                key = tuple(member.formulas.declared.items())
                if key not in self._pasts:
                    self._pasts[key] = member.formulas.past(keeps_all=True)
                if key not in computed:
                    computed[key] = member.formulas.attach(table, self._pasts[key])
                tables[name] = computed[key]
        return tables


def _history_cache(code: FittingCode, size: int) -> Callable[[], AbstractContextManager[None]]:
    """Return a context in which the members' kit keeps what it has computed from `size` histories."""
    try:
        timeline = code.module("frozen.kit.grammar.timeline")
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
        file = folder / "models" / f"{name}.bin"
        start = StoredTable(file).end
        blocks, state = code.restore(candidate.blocks, file, start)
        self.formulas: Formulas | None = None
        if start:
            self.formulas = code.module("frozen.runner.formulas").Formulas.load(file, schema)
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
