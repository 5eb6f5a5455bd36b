"""An exported portfolio. It runs in the caller's process, with no sandbox."""

import dataclasses
import threading
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import pandas as pd

from frozen.candidate import Candidate
from frozen.contracts import Array, Schema
from frozen.data.spec.layout import declared
from frozen.errors import AssayError
from frozen.kit.grammar.timeline import PASTS
from frozen.runner.blocks import Model as FittedModel
from frozen.scoring.fusion import fuse_scores
from frozen.serving import bundle, training_profile
from frozen.serving.frames import FrameReader


class Code(Protocol):
    """The version of frozen/ that fitted the members."""

    def module(self, name: str) -> ModuleType: ...

    def restore(self, blocks: dict[str, str], state: Path) -> tuple[dict[str, ModuleType], Any]: ...


class Model:
    def __init__(self, folder: Path, fitted_by: Code) -> None:
        self._bundle = found = bundle.Bundle.model_validate_json((folder / bundle.FILE).read_bytes())
        spec = found.spec
        self._schema = Schema(tuple(declared(spec)), found.outcomes, spec.time_zone, found.together, spec.k)
        self._reader = FrameReader(found, folder / training_profile.FOLDER)
        self._members = {
            name: _Member(folder, name, fitted_by, self._schema, found.seeds)
            for name in found.portfolio.members
        }
        self._lock = threading.Lock()

        PASTS.room = len(self._members) * len(found.seeds)
        if (folder / "fitted/frozen/kit/grammar/timeline.py").exists():
            fitted_by.module("frozen.kit.grammar.timeline").PASTS.room = PASTS.room

    def score(self, frame: pd.DataFrame, recent: pd.DataFrame | None = None) -> Array:
        """One score for each row, in the frame's order. `recent` holds earlier impressions."""
        if not isinstance(frame, pd.DataFrame) or not isinstance(recent, pd.DataFrame | None):
            raise TypeError("score takes pandas DataFrames that are laid out like the log")
        if not len(frame):
            return np.zeros(0)

        # One call at a time, since a member's own code need not be safe for threads.
        with self._lock:
            try:
                rows = self._reader.read(frame, recent)
            except AssayError as error:
                raise ValueError(str(error)) from None
            table = self._schema.mark(rows.table)
            scores = {name: member.score(table)[rows.places] for name, member in self._members.items()}

        for notice in rows.notices:
            warnings.warn(notice, stacklevel=2)
        return fuse_scores(self._bundle.portfolio, scores, table["group"].to_numpy()[rows.places])


class _Member:
    """As `Blocks.score` does it, but without seeding the caller's global generators."""

    def __init__(self, folder: Path, name: str, code: Code, schema: Schema, seeds: list[int]) -> None:
        candidate = Candidate.load(folder / "candidates" / name)
        blocks, state = code.restore(candidate.blocks, folder / "models" / f"{name}.bin")
        self._schema = schema
        self._infer, self._combine = blocks["infer"].infer, blocks["combine"].combine
        # Assay 0.1.0 kept one transform beside all the seeds' models.
        models = state if isinstance(state, list) else [(state[0], fitted) for fitted in state[1]]
        self._models = [FittedModel(*model) for model in models]

        contracts = code.module("frozen.contracts")
        theirs = contracts.Schema(
            *(getattr(schema, each.name) for each in dataclasses.fields(contracts.Schema))
        )
        self._contexts = [contracts.Context(theirs, candidate.params, _seed=seed) for seed in seeds]

    def score(self, rows: pd.DataFrame) -> Array:
        scores = np.empty((len(self._contexts), len(rows)))
        last_transform, x = None, {}
        for at, ctx in enumerate(self._contexts):
            if at >= len(self._models) and not self._contexts[0].drew:
                scores[at] = scores[0]
                continue
            transform, fitted, correction = self._models[at % len(self._models)]
            if transform is not last_transform:
                last_transform, x = transform, transform(rows.copy(deep=False))
            scores[at] = self._infer(fitted, x, ctx)
            if correction:
                scores[at] = correction(scores[at], rows, self._schema)
        return np.asarray(self._combine(scores, self._contexts[0]), float)
