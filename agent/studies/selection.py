"""One pool of candidates, some of them leaky: what greedy and guarded selection each end up with."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from scipy.stats import spearmanr

from agent import library
from agent.library import adopt
from agent.present import markdown
from agent.present.report import svg
from agent.research.researcher import edit
from agent.studies import ungated
from frozen.baselines import baselines
from frozen.candidate import Candidate
from frozen.data.dataset import Dataset
from frozen.judge import verdict
from frozen.params import BASELINE, Runner
from frozen.refusal import Refused
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import measure
from frozen.training import gates
from frozen.training.executor import Order, run_all

MAX_COST = 9
"""Dearer moves stay out of the pool, to keep the study to minutes."""


@dataclass(frozen=True)
class Entry:
    name: str
    leaky: bool
    admitted: bool
    valid: float
    folds: float
    """The pooled gain over the FM on the folds alone."""
    transfer: float
    test: float


def run(data: Dataset, runner: Runner, label: str) -> tuple[str, str]:
    windows, pool = (*data.folds, "valid"), _pool()
    fm = {w: measure(data.lists(w), baselines.official_fm(data, w)[w]) for w in windows}
    with ThreadPoolExecutor(2) as threads:
        entries = list(threads.map(lambda name: _enter(name, *pool[name], len(pool), fm, data, runner), pool))
    honest = [entry for entry in entries if not entry.leaky]
    greedy = max(entries, key=lambda e: e.valid)
    guarded = max((e for e in entries if e.admitted), key=lambda e: e.transfer)
    picks = {
        "Greedy on validation": greedy,
        "Greedy on validation, had there been no leaks": max(honest, key=lambda e: e.valid),
        "Assay's gates and rule": guarded,
        "The best in hindsight": max(entries, key=lambda e: e.test),
    }
    chosen = [(rule, e.name, f"{e.valid:.4f}", f"{e.test:.4f}") for rule, e in picks.items()]
    ranking = [
        (
            name,
            *(
                f"{spearmanr([getattr(e, by) for e in some], [e.test for e in some])[0]:+.2f}"
                for some in (entries, honest)
            ),
        )
        for name, by in (
            ("Validation", "valid"),
            ("The folds", "folds"),
            ("Both, as Assay pools them", "transfer"),
        )
    ]
    everyone = [
        (
            e.name,
            "admitted" if e.admitted else "refused",
            f"{e.valid:.4f}",
            f"{e.folds:+.4f}",
            f"{e.test:.4f}",
        )
        for e in entries
    ]
    tables = (
        markdown.table(("Rule", "Its choice", "Validation", "Test"), chosen),
        markdown.table(("Rank correlation with test", "Whole pool", "Without the leaks"), ranking),
        markdown.table(("Candidate", "Gates", "Validation", "Gain on the folds", "Test"), everyone),
    )
    series = {"Honest": honest, "Planted leak": [e for e in entries if e.leaky]}
    plot = svg.scatter(
        f"Greedy and guarded selection from a pool with planted leaks\n{label}",
        "Validation primary",
        "Test primary",
        {name: [(e.valid, e.test) for e in some] for name, some in series.items()},
        {"Greedy picks this": (greedy.valid, greedy.test), "Assay picks this": (guarded.valid, guarded.test)},
    )
    return "\n\n".join(tables), plot


def _pool() -> dict[str, tuple[Candidate, bool]]:
    moves = (move for move in library.MOVES if move.cost <= MAX_COST)
    pool = {move.name: (edit(adopt(move.model or move.on or ""), {}, move.params), False) for move in moves}
    for keys in ("user", "user day", "user item"):
        pool[f"leak: running history by {keys}"] = (
            ungated.user_history(running=True, by=[*keys.split()]),
            True,
        )
    return pool


def _enter(
    name: str, candidate: Candidate, leaky: bool, tried: int, fm: Measurements, data: Dataset, runner: Runner
) -> Entry:
    """The gates are not told which candidates leak. One that they refuse runs in the careless harness."""
    windows = [*fm, "test"]
    try:
        gates.admit(candidate, None, data, runner)
        fitted = run_all(
            [Order(candidate, window) for window in windows], data, runner.model_copy(update={"jobs": 1})
        )
        admitted, predictions = True, [f.predictions[w] for w, f in zip(windows, fitted, strict=True)]
    except Refused:
        admitted, predictions = False, [ungated.score(candidate, w, data, runner)[0] for w in windows]
    ours = {w: measure(data.lists(w), p) for w, p in zip(windows, predictions, strict=True)}
    test, folds = ours.pop("test"), {w: ours[w] for w in data.folds}
    return Entry(
        name=name,
        leaky=leaky,
        admitted=admitted,
        valid=ours["valid"].primary,
        folds=compare(folds, {BASELINE: fm})[BASELINE].gain if folds else float("nan"),
        transfer=verdict.transfer(compare(ours, {BASELINE: fm})[BASELINE], tried),
        test=test.primary,
    )
