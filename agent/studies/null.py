"""How often each accept rule says yes: to models that differ only by noise, and to a planted gain."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from agent.library import adopt
from agent.present import markdown
from agent.research.researcher import edit
from agent.studies import plots
from agent.studies.rates import rate
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.judge.compare.verdict import decide
from frozen.params import Runner
from frozen.records.comparison import Comparison
from frozen.refusal import Verdict
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import information, measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

MODELS, CONTROLS = 61, 10
"""Each model is compared with so many others."""
PLANTED_SE = 3.5
RUN_LENGTH = 50

Seeds = dict[str, Array]
Pair = tuple[Comparison, Comparison]
"""On validation alone, and pooled with the folds."""

RULES: dict[str, Callable[[Comparison, Comparison], bool]] = {
    "Any gain on validation": lambda valid, _: valid.gain > 0,
    "The same, and wins most folds": lambda valid, pooled: valid.gain > 0 and _wins_folds(pooled),
    "P(gain) > 0.95 on validation": lambda valid, _: valid.p_gain > 0.95,
    "P(gain) > 0.99 on validation": lambda valid, _: valid.p_gain > 0.99,
    "Assay: promising or confirmed": lambda _, pooled: (
        decide(pooled) in (Verdict.PROMISING, Verdict.CONFIRMED)
    ),
    "Assay: confirmed": lambda _, pooled: decide(pooled) is Verdict.CONFIRMED,
}


def run(data: Dataset, runner: Runner, label: str) -> tuple[str, str]:
    """The study's table and notes in Markdown, and its plot in SVG."""
    lists = {window: data.lists(window) for window in (*data.folds, "valid")}
    models = _train(data, runner, list(lists))
    null, planted = _pairs(lists, models)

    rows = []
    points = []
    for name, rule in RULES.items():
        to_noise = rate([rule(*pair) for pair in null])
        to_gain = rate([rule(*pair) for pair in planted])
        expected = f"{RUN_LENGTH * to_noise.share:.1f} (at most {RUN_LENGTH * to_noise.high:.1f})"
        rows.append((name, str(to_noise), str(to_gain), expected))
        points += [(f"{name}: noise", *to_noise), (f"{name}: real", *to_gain)]

    on_valid, pooled = (_calibration(side) for side in zip(*null, strict=True))
    notes = (
        f"{len(null)} comparisons of each kind, between {MODELS} trained models. On validation alone, "
        f"{on_valid}. With the folds, {pooled}. The planted gain is {PLANTED_SE} of the latter standard "
        "errors. The 95% intervals treat comparisons as independent; since they share models, the true "
        "intervals are wider."
    )

    header = ("Accept rule", "Yes to noise", "Yes to a planted gain", f"False yeses in a run of {RUN_LENGTH}")
    plot = plots.intervals(f"How often each rule says yes\n{label}", "Share of comparisons", points)
    return f"{markdown.table(header, rows)}\n\n{notes}", plot


def _calibration(null: tuple[Comparison, ...]) -> str:
    se, spread = np.mean([each.se for each in null]), np.sqrt(np.mean([each.gain**2 for each in null]))
    return f"the mean standard error was {se:.5f} and the real spread of the null gains {spread:.5f}"


def _train(data: Dataset, runner: Runner, windows: list[str]) -> list[Seeds]:
    """For each model, its seeds' scores by window. One job for each window trains them all."""
    source = (Path(__file__).parent / "blocks/subsample.py").read_text("utf-8")
    params: dict[str, JsonValue] = {"loss": "pointwise", "crosses": False, "seeds_each": runner.seeds}
    candidate = edit(adopt("linear"), {"train": source}, params)
    many = runner.model_copy(update={"seeds": MODELS * runner.seeds, "first_seed": 0, "timeout_s": 6 * 3600})
    fits = Queue(data, many).fit([FitRequest(candidate, window) for window in windows])

    models: list[Seeds] = [{} for _ in range(MODELS)]
    for window, fit in zip(windows, fits, strict=True):
        by_model = np.split(fit.predictions[window].seeds, MODELS)
        for model, seeds in zip(models, by_model, strict=True):
            model[window] = seeds
    return models


def _pairs(lists: dict[str, Lists], models: list[Seeds]) -> tuple[list[Pair], list[Pair]]:
    """Every pair of models compared as they are, and again with a gain planted in the candidate."""
    plain = [_measure(lists, model) for model in models]
    null = []
    planted = []
    for at in range(MODELS):
        # Round a circle, so that each model is as often the control as the candidate and its luck cancels.
        controls = [plain[(at + step) % MODELS] for step in range(1, CONTROLS + 1)]
        pairs = _compare(plain[at], controls)
        null += pairs

        target = PLANTED_SE * np.mean([pooled.se for _, pooled in pairs])
        improved = _plant(lists, models[at], plain[at], float(target))
        planted += _compare(improved, controls)
    return null, planted


def _measure(lists: dict[str, Lists], model: Seeds) -> Measurements:
    return {w: measure(lists[w], Prediction(seeds, seeds.mean(axis=0))) for w, seeds in model.items()}


def _compare(ours: Measurements, others: list[Measurements]) -> list[Pair]:
    rivals = {str(at): rival for at, rival in enumerate(others)}
    on_valid = compare({"valid": ours["valid"]}, rivals)
    pooled = compare(ours, rivals)
    return [(on_valid[name], pooled[name]) for name in rivals]


def _plant(lists: dict[str, Lists], model: Seeds, before: Measurements, gain: float) -> Measurements:
    """Nudge the model's scores towards the labels, until it beats its former self by `gain`."""
    weights = [information(measured) for measured in before.values()]
    nudge = 0.01
    for _ in range(4):
        nudged = {window: seeds + nudge * lists[window].label for window, seeds in model.items()}
        after = _measure(lists, nudged)
        reached = np.average([after[w].primary - before[w].primary for w in before], weights=weights)
        nudge *= gain / reached if reached > 0 else 4
    return after


def _wins_folds(pooled: Comparison) -> bool:
    folds = [gain for window, gain in pooled.windows.items() if window != "valid"]
    return 2 * sum(gain > 0 for gain in folds) > len(folds)
