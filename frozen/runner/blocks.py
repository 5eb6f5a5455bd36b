"""The six blocks, called as the contract says. Outside the sandbox, only shipped ones may come here."""

import dataclasses
import linecache
import pickle
import re
import sys
import types
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from frozen.contracts import SIGNATURES, Array, Columns, Context, Features, is_hidden
from frozen.runner import pickling, seeding, unlisted
from frozen.runner.fitted import FittedModel, score_seeds
from frozen.runner.plan import MAX_POINTS, MAX_SERIES, SERIES_NAME
from frozen.runner.services import FitServices


class Blocks:
    def __init__(self, sources: dict[str, str], ctx: Context, services: FitServices | None = None) -> None:
        """Blocks that only score need no `services`."""
        self._ctx = ctx
        self._services = ctx.services = services
        self.curve: list[float] = []
        """The training curve of the first seed."""
        self.series: dict[int, dict[str, list[tuple[int, float]]]] = {}
        """By seed and name, each point's step and value."""

        seeding.begin(ctx)
        sys.modules["blocks"] = package = types.ModuleType("blocks")
        package.__path__ = []
        for name, tree in seeding.parse(sources).items():
            module, file = types.ModuleType(f"blocks.{name}"), f"blocks/{name}.py"
            vars(module).update({"__package__": "blocks", seeding.SHIFT: seeding.shifted})
            sys.modules[module.__name__] = vars(package)[name] = module
            # For tracebacks and the debugger, since the sandbox cannot read the file.
            linecache.cache[file] = 0, None, sources[name].splitlines(keepends=True), file
            exec(compile(tree, file, "exec"), vars(module))
        self._call = types.SimpleNamespace(
            **{name: getattr(vars(package)[name], name) for name in SIGNATURES}
        )
        self._features_are_random = False

    def build_features(self, history: pd.DataFrame, seed: int = 0) -> Features:
        ctx = self._begin(seed)
        features = self._call.build_features(for_blocks(history), ctx)
        if not isinstance(features, Features):
            raise TypeError(f"build_features returned {type(features).__name__}, not Features")
        _check_features(features.train, len(history), "Features.train")
        self._features_are_random = seeding.has_drawn(ctx)
        if self._services:
            self._services.features_are_random = self._features_are_random
            params = {name: ctx.params[name] for name in ctx.read & ctx.params.keys()}
            self._services.features = [params, list(map(str, features.train))]
        return features

    def train(self, features: Features, history: pd.DataFrame, seeds: list[int]) -> list[FittedModel]:
        """Return a model for each seed, or only one if nothing was random."""
        models: list[FittedModel] = []
        for seed in seeds:
            if self._features_are_random and seed != 0:
                features = self.build_features(history, seed)

            ctx = self._begin(seed)
            model = self._call.build_model(features, ctx)
            loss = self._call.build_loss(ctx)
            fitted = self._call.train(model, loss, features, for_blocks(history), ctx)
            if not models:
                self.curve = [point for point in ctx.curve if np.isfinite(point)][:500]
            self.series[seed] = _series(ctx.points)
            models.append(FittedModel(features.transform, fitted))

            # A GPU's generator cannot be watched, so there torch always counts as random.
            on_gpu = ctx.device != "cpu" and "torch" in sys.modules
            if not (self._features_are_random or seeding.has_drawn(ctx) or on_gpu):
                break
        return self._with_corrections(models, history, seeds)

    def score(self, models: list[FittedModel], rows: pd.DataFrame, seeds: list[int]) -> tuple[Array, Columns]:
        """Return a row of scores for each seed and then the combined ones; and the features."""

        def checked_infer(fitted: Any, x: Columns, ctx: Context) -> Array:
            _check_features(x, len(rows), "Features.transform")
            return _checked_scores(self._call.infer(fitted, x, ctx), len(rows), "infer")

        scores, x = score_seeds(models, rows, seeds, checked_infer, self._begin, seeding.has_drawn)
        combined = _checked_scores(self._call.combine(scores.copy(), self._ctx), len(rows), "combine")
        return np.vstack([scores, combined]), x

    def _with_corrections(
        self, models: list[FittedModel], history: pd.DataFrame, seeds: list[int]
    ) -> list[FittedModel]:
        """Return the same models, each with its correction for items that the item table lacks."""
        schema = self._ctx.schema
        if not (models and schema.names(source="item")):
            return models

        pickled = cache(lambda: pickling.dumps(models))

        formulas = self._services.declared if self._services else None
        past = formulas.past(keeps_all=True, latest=unlisted.PAST_ROWS) if formulas else None

        def score(rows: pd.DataFrame) -> Array:
            rows = formulas.attach(rows, past) if formulas else rows
            copies = pickle.loads(pickled())  # since scoring may change a model
            return self.score(copies, rows, seeds[: len(models)])[0][:-1]

        try:
            found = unlisted.corrections(score, history, schema)
        except Exception:  # on a log with no new items, an honest model need not handle one
            return models
        if not found:
            return models
        return [model._replace(correction=each) for model, each in zip(models, found, strict=True)]

    def _begin(self, seed: int) -> Context:
        """Seed the libraries, and return the seed's context."""
        # A copy, since a fitted model may keep it. All copies share `read` and `shared`.
        ctx = dataclasses.replace(self._ctx, _seed=seed, drew=False, points=[])
        seeding.begin(ctx)
        return ctx


def _series(points: list[tuple[str, float]]) -> dict[str, list[tuple[int, float]]]:
    """Return the finite points by name. A long series is thinned evenly."""
    found = {}
    for name in list(dict.fromkeys(name for name, _ in points))[:MAX_SERIES]:
        if not re.fullmatch(SERIES_NAME, name):
            raise ValueError("ctx.log: a series' name has at most 40 letters, digits and underscores")
        steps = list(enumerate((value for each, value in points if each == name), 1))
        kept = steps[::-1][:: -(-len(steps) // MAX_POINTS)][::-1]
        found[name] = [(step, float(f"{value:.6g}")) for step, value in kept if np.isfinite(value)]
    return found


def _check_features(x: Columns, rows: int, what: str) -> None:
    if not isinstance(x, dict):
        raise TypeError(f"{what} must give a dict of NumPy arrays, not {type(x).__name__}")
    for name, values in x.items():
        if np.shape(values)[:1] != (rows,) or np.asarray(values).dtype.kind not in "biuf":
            raise ValueError(f"{what}: feature {name!r} must be numeric, with one entry for each row")


def _checked_scores(scores: Any, rows: int, block: str) -> Array:
    values = np.asarray(scores, np.float64)
    if values.shape != (rows,):
        raise ValueError(f"{block} must return one score for each row, not shape {values.shape}")
    return values


def for_blocks(table: pd.DataFrame) -> pd.DataFrame:
    """Return a shallow copy without the columns that say when outcomes arrive."""
    hidden = list(filter(is_hidden, table))
    return table.drop(columns=hidden) if hidden else table.copy(deep=False)
