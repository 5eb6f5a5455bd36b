"""How often each accept rule says yes: to models that differ only by noise, and to a planted gain."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import JsonValue
from scipy.stats import binomtest

from agent.library import adopt
from agent.present import markdown
from agent.present.report import svg
from agent.research.researcher import edit
from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.judge.verdict import decide
from frozen.params import Runner
from frozen.scoring.bootstrap import Comparison, Measurements, compare
from frozen.scoring.measure import information, measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction
from frozen.training.executor import Order, run_all

MODELS = 21
"""They make 210 pairs."""
PLANTED_SE = 3.5
RUN_LENGTH = 50

Seeds = dict[str, Array]
Pair = tuple[Comparison, Comparison]
"""On validation alone, and pooled with the folds."""

RULES: dict[str, Callable[[Comparison, Comparison], bool]] = {
    "Any gain on validation": lambda valid, _: valid.gain > 0,
    "The same, and wins most folds": lambda valid, pooled: valid.gain > 0 and _wins_folds(pooled),
    "P(gain) > 0.95 on validation": lambda valid, _: valid.p_gain > 0.95,
    "Assay: promising or confirmed": lambda _, pooled: decide(pooled) in ("promising", "confirmed"),
    "Assay: confirmed": lambda _, pooled: decide(pooled) == "confirmed",
}


def run(data: Dataset, runner: Runner, label: str) -> tuple[str, str]:
    lists = {window: data.lists(window) for window in (*data.folds, "valid")}
    models = _train(data, runner, list(lists))
    plain = [_measure(lists, model) for model in models]
    null, planted = [], []
    for at in range(MODELS):
        # Round a circle, so that each model is as often the control as the candidate and its luck cancels.
        controls = [plain[(at + step) % MODELS] for step in range(1, MODELS // 2 + 1)]
        null += (pairs := _compare(plain[at], controls))
        target = PLANTED_SE * np.mean([pooled.se for _, pooled in pairs])
        planted += _compare(_plant(lists, models[at], plain[at], float(target)), controls)

    rows, points = [], []
    for name, rule in RULES.items():
        false, true = (_rate([rule(*pair) for pair in pairs]) for pairs in (null, planted))
        expected = f"{RUN_LENGTH * false[0]:.1f} (at most {RUN_LENGTH * false[2]:.1f})"
        rows.append((name, *("{:.1%} ({:.1%} to {:.1%})".format(*rate) for rate in (false, true)), expected))
        points += [(f"{name}: noise", *false), (f"{name}: real", *true)]
    header = ("Accept rule", "Yes to noise", "Yes to a planted gain", f"False yeses in a run of {RUN_LENGTH}")
    se, spread = np.mean([pooled.se for _, pooled in null]), np.sqrt(np.mean([p.gain**2 for _, p in null]))
    notes = (
        f"{len(null)} comparisons of each kind, between {MODELS} trained models. The judge's mean standard "
        f"error was {se:.5f}, and the real spread of the null gains {spread:.5f}. The planted gain is "
        f"{PLANTED_SE} standard errors. The 95% intervals treat comparisons as independent; since they "
        "share models, the true intervals are wider."
    )
    plot = svg.intervals(f"How often each rule says yes\n{label}", "Share of comparisons", points)
    return f"{markdown.table(header, rows)}\n\n{notes}", plot


def _train(data: Dataset, runner: Runner, windows: list[str]) -> list[Seeds]:
    source = (Path(__file__).parent / "blocks/subsample.py").read_text("utf-8")
    params: dict[str, JsonValue] = {"loss": "pointwise", "crosses": False, "seeds_each": runner.seeds}
    candidate = edit(adopt("linear"), {"train": source}, params)
    many = runner.model_copy(update={"seeds": MODELS * runner.seeds, "first_seed": 0, "timeout_s": 6 * 3600})
    fitted = run_all([Order(candidate, window) for window in windows], data, many)
    seeds = {w: np.split(f.predictions[w].seeds, MODELS) for w, f in zip(windows, fitted, strict=True)}
    return [{window: seeds[window][at] for window in windows} for at in range(MODELS)]


def _measure(lists: dict[str, Lists], model: Seeds) -> Measurements:
    return {w: measure(lists[w], Prediction(seeds, seeds.mean(axis=0))) for w, seeds in model.items()}


def _compare(ours: Measurements, others: list[Measurements]) -> list[Pair]:
    rivals = {str(at): rival for at, rival in enumerate(others)}
    return list(
        zip(compare({"valid": ours["valid"]}, rivals).values(), compare(ours, rivals).values(), strict=True)
    )


def _plant(lists: dict[str, Lists], model: Seeds, before: Measurements, gain: float) -> Measurements:
    """Nudge the model's scores towards the labels, until it beats its former self by `gain`."""
    weights, nudge = [information(measured) for measured in before.values()], 0.01
    for _ in range(4):
        after = _measure(lists, {w: seeds + nudge * lists[w].label for w, seeds in model.items()})
        reached = np.average([after[w].primary - before[w].primary for w in before], weights=weights)
        nudge *= gain / reached if reached > 0 else 4
    return after


def _wins_folds(pooled: Comparison) -> bool:
    folds = [gain for window, gain in pooled.windows.items() if window != "valid"]
    return 2 * sum(gain > 0 for gain in folds) > len(folds)


def _rate(answers: list[bool]) -> tuple[float, float, float]:
    low, high = binomtest(sum(answers), len(answers)).proportion_ci()
    return sum(answers) / len(answers), low, high
