"""Which way of choosing among candidates gives the best later score, on simulated logs that may drift?"""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

from agent import library
from agent.present import markdown
from agent.research.dvc_lab import warm_workers
from agent.research.researcher import edit
from agent.studies import plots
from frozen import scratch
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import Spec, load_spec
from frozen.files import dump_yaml
from frozen.judge.portfolio.weights import equal_weights, select
from frozen.params import Runner
from frozen.records.portfolio import Blend
from frozen.scoring.fusion import fuse_scores
from frozen.scoring.metrics import Lists
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

USERS, ITEMS, KINDS, DAYS, REQUESTS, SHOWN = 300, 150, 6, 20, 2400, 6
MOVES = ("scan", "additive", "forest", "linear", "linear-pairwise", "stack", "gbdt-pointwise")
REDRAWS = 100
DEFAULT = "Fitted weights, on validation and the folds"
SPEC = {
    "name": "choice",
    "simulated": True,
    "log": "log.parquet",
    "user": "user",
    "item": "item",
    "time": "time",
    "label": "clicked",
    "group": "request",
    "context": {"kind": "category", "page": "category", "price": "number", "list_price": "number"},
    "split": {"valid": "-6d", "test": "-3d"},
}


@dataclass(frozen=True)
class Pool:
    """The candidates' scores on one log, by move and then by window."""

    scores: dict[str, dict[str, Array]]
    development: dict[str, Lists]
    test: list[Lists]
    """With the labels drawn afresh for each, so that their mean is the true score."""

    def true_score(self, blend: Blend) -> float:
        members = {name: self.scores[name]["test"] for name in blend.members}
        fused = fuse_scores(blend, members, self.test[0].index)
        return float(np.mean([lists.evaluate(fused).primary for lists in self.test]))

    def best_first(self, windows: Iterable[str]) -> list[str]:
        lists = {window: self.development[window] for window in windows}

        def pooled(name: str) -> float:
            return sum(
                lists[each].relevance * lists[each].evaluate(self.scores[name][each]).primary
                for each in lists
            )

        return sorted(self.scores, key=pooled, reverse=True)

    def equally(self, names: list[str]) -> Blend:
        return equal_weights(
            {name: self.scores[name]["valid"] for name in names}, self.development["valid"].index
        )

    def choices(self) -> dict[str, Blend]:
        ranked, on_validation = self.best_first(self.development), {"valid": self.development["valid"]}
        return {
            "The best model on validation": self.equally(self.best_first(on_validation)[:1]),
            "The best model on validation and the folds": self.equally(ranked[:1]),
            "The best three of those, equally": self.equally(ranked[:3]),
            "Fitted weights, on validation": select(on_validation, self.scores, "score"),
            "Fitted weights, without the worst three": select(
                self.development, {name: self.scores[name] for name in ranked[:-3]}, "score"
            ),
            DEFAULT: select(self.development, self.scores, "score"),
        }


def run(logs: int) -> tuple[str, str]:
    """Return the study's table and notes in Markdown, and its plot in SVG."""
    rows = []
    with warm_workers():
        for seed in range(logs):
            pool = _pool(np.random.default_rng(seed), drifts=seed % 2 == 1)
            rows.append({name: pool.true_score(blend) for name, blend in pool.choices().items()})
            print(f"{seed + 1} of {logs} logs", end="\r", file=sys.stderr)

    scores = pd.DataFrame(rows)
    gains = scores.sub(scores[DEFAULT], axis=0).drop(columns=DEFAULT)
    parts = {"Steady logs": gains[::2], "Drifting logs": gains[1::2], "All": gains}
    table = [
        (name, *(f"{part[name].mean():+.4f} ± {1.96 * part[name].sem():.4f}" for part in parts.values()))
        for name in gains
    ]
    notes = (
        f"Each figure is the true test primary, less that of Assay's way: {DEFAULT.lower()}. There are "
        f"{logs} simulated logs of {REQUESTS * SHOWN:,} rows, with {len(MOVES)} candidates each. "
        "Intervals are 95%."
    )
    margins = 1.96 * gains.sem()
    points = [(name, mean, mean - margins[name], mean + margins[name]) for name, mean in gains.mean().items()]
    plot = plots.intervals("Other ways to choose the submission\nSimulated", "Gain over Assay's way", points)
    return f"{markdown.table(('Way of choosing', *parts), table)}\n\n{notes}", plot


def _pool(rng: np.random.Generator, drifts: bool) -> Pool:
    with ExitStack() as stack:
        folder = stack.enter_context(scratch.folder("study"))
        stack.enter_context(patch.dict(os.environ, ASSAY_HOME=str(folder)))
        spec, chance = _simulate(folder, rng, drifts)
        freeze(spec, folder / "frozen")
        data = Dataset(folder / "frozen")
        queue, windows = Queue(data, Runner(seeds=2)), ["valid", *data.folds, "test"]

        scores = {}
        for move in (move for move in library.MOVES if move.name in MOVES):
            candidate = edit(library.adopt(move.model or move.on or ""), {}, move.params)
            fits = queue.fit([FitRequest(candidate, window, is_probed=False) for window in windows])
            scores[move.name] = {name: each.scores for fit in fits for name, each in fit.predictions.items()}

        test = data.truth("test")
        chance = chance[-len(test.label) :][test.row_id]
        redrawn = [Lists(test.user, rng.random(len(chance)) < chance, test.group) for _ in range(REDRAWS)]
        return Pool(scores, {window: data.lists(window) for window in windows[:-1]}, redrawn)


def _simulate(folder: Path, rng: np.random.Generator, drifts: bool) -> tuple[Spec, Array]:
    """Return a log in time order, and each row's chance. Each mechanism's strength differs between logs."""
    request = np.arange(REQUESTS * SHOWN) // SHOWN
    seconds, user = (
        np.sort(rng.integers(DAYS * 86_400, size=REQUESTS))[request],
        rng.integers(USERS, size=REQUESTS)[request],
    )
    item, day = rng.random((REQUESTS, ITEMS)).argsort(axis=1)[:, :SHOWN].ravel(), seconds // 86_400
    kind, page = rng.integers(KINDS, size=ITEMS)[item], rng.integers(3, size=REQUESTS)[request]
    list_price, discount = rng.lognormal(3, 0.6, ITEMS)[item], rng.uniform(0, 0.5, len(item))

    terms = [
        rng.normal(size=ITEMS)[item],
        rng.normal(size=(USERS, KINDS))[user, kind],
        rng.normal(size=(3, KINDS))[page, kind] * (list_price > 20),
        7 * (discount - 0.25),
    ]
    strengths = rng.uniform(0, 0.7, len(terms)) + drifts * rng.normal(0, 0.06, (DAYS, len(terms))).cumsum(
        axis=0
    )
    fashion = drifts * rng.normal(0, 0.15, (DAYS, ITEMS)).cumsum(axis=0)[day, item]
    chance = expit((strengths[day] * np.transpose(terms)).sum(axis=1) + fashion - 1)

    log = pd.DataFrame({"request": request, "user": user, "item": item, "kind": kind, "page": page})
    log = log.assign(
        list_price=list_price, price=list_price * (1 - discount), clicked=rng.random(len(log)) < chance
    )
    log["time"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s")
    log.to_parquet(folder / "log.parquet", index=False)
    (folder / "dataset.yaml").write_text(dump_yaml(SPEC))
    return load_spec(folder / "dataset.yaml"), chance
