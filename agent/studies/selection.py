"""One pool of candidates, some of them leaky: what greedy and guarded selection each end up with."""

from dataclasses import dataclass

from scipy.stats import spearmanr

from agent import library
from agent.library import adopt
from agent.present import markdown
from agent.research.researcher import edit
from agent.studies import plots, ungated
from frozen.baselines.official import official_fm
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.judge.compare import verdict
from frozen.params import BASELINE, Runner
from frozen.records.comparison import Comparison
from frozen.refusal import Refused
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import measure
from frozen.training import gates
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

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
    """The study's three tables in Markdown, and its plot in SVG."""
    entries = _enter_all(data, runner)
    honest = [entry for entry in entries if not entry.leaky]
    leaky = [entry for entry in entries if entry.leaky]
    admitted = [entry for entry in entries if entry.admitted]

    greedy = max(entries, key=lambda e: e.valid)
    guarded = max(admitted, key=lambda e: e.transfer)
    picks = {
        "Greedy on validation": greedy,
        "Greedy on validation, had there been no leaks": max(honest, key=lambda e: e.valid),
        "Assay's gates and rule": guarded,
        "The best in hindsight": max(entries, key=lambda e: e.test),
    }
    tables = (_picks_table(picks), _correlations_table(entries, honest), _entries_table(entries))

    series = {
        "Honest": [(entry.valid, entry.test) for entry in honest],
        "Planted leak": [(entry.valid, entry.test) for entry in leaky],
    }
    plot = plots.scatter(
        f"Greedy and guarded selection from a pool with planted leaks\n{label}",
        "Validation primary",
        "Test primary",
        series,
        {"Greedy picks this": (greedy.valid, greedy.test), "Assay picks this": (guarded.valid, guarded.test)},
    )
    return "\n\n".join(tables), plot


def _picks_table(picks: dict[str, Entry]) -> str:
    rows = [(rule, entry.name, f"{entry.valid:.4f}", f"{entry.test:.4f}") for rule, entry in picks.items()]
    return markdown.table(("Rule", "Its choice", "Validation", "Test"), rows)


def _correlations_table(entries: list[Entry], honest: list[Entry]) -> str:
    fields = {"Validation": "valid", "The folds": "folds", "Both, as Assay pools them": "transfer"}
    rows = [(name, _correlation(entries, by), _correlation(honest, by)) for name, by in fields.items()]
    return markdown.table(("Rank correlation with test", "Whole pool", "Without the leaks"), rows)


def _correlation(entries: list[Entry], field: str) -> str:
    in_development = [getattr(entry, field) for entry in entries]
    on_test = [entry.test for entry in entries]
    correlation, _ = spearmanr(in_development, on_test)
    return f"{correlation:+.2f}"


def _entries_table(entries: list[Entry]) -> str:
    rows = []
    for entry in entries:
        decision = "admitted" if entry.admitted else "refused"
        rows.append((entry.name, decision, f"{entry.valid:.4f}", f"{entry.folds:+.4f}", f"{entry.test:.4f}"))
    return markdown.table(("Candidate", "Gates", "Validation", "Gain on the folds", "Test"), rows)


def _pool() -> dict[str, tuple[Candidate, bool]]:
    """Each candidate by name, and whether it leaks."""
    pool = {}
    for move in library.MOVES:
        if move.cost <= MAX_COST:
            model = adopt(move.model or move.on or "")
            pool[move.name] = (edit(model, {}, move.params), False)

    for keys in ("user", "user day", "user item"):
        leak = ungated.user_history(running=True, by=[*keys.split()])
        pool[f"leak: running history by {keys}"] = (leak, True)
    return pool


def _enter_all(data: Dataset, runner: Runner) -> list[Entry]:
    queue, windows = Queue(data, runner), [*data.folds, "valid"]
    baseline = official_fm(queue, windows)
    fm = {window: measure(data.lists(window), baseline[window]) for window in windows}
    return [_enter(name, candidate, leaky, fm, queue) for name, (candidate, leaky) in _pool().items()]


def _enter(name: str, candidate: Candidate, leaky: bool, fm: Measurements, queue: Queue) -> Entry:
    """The gates are not told which candidates leak. One that they refuse runs in the careless harness."""
    data, runner, windows = queue.data, queue.runner, [*fm, "test"]
    try:
        gates.admit(candidate, None, data, runner)
        fits = queue.fit([FitRequest(candidate, window) for window in windows])
        predictions = {window: fit.predictions[window] for window, fit in zip(windows, fits, strict=True)}
        admitted = True
    except Refused:
        scores = queue.map(lambda window: ungated.score(candidate, window, data, runner)[0], windows)
        predictions = dict(zip(windows, scores, strict=True))
        admitted = False

    ours = {window: measure(data.lists(window), predictions[window]) for window in windows}
    test = ours.pop("test")
    folds = {window: ours[window] for window in data.folds}
    return Entry(
        name=name,
        leaky=leaky,
        admitted=admitted,
        valid=ours["valid"].primary,
        folds=_over_fm(folds, fm).gain if folds else float("nan"),
        transfer=verdict.transfer(_over_fm(ours, fm)),
        test=test.primary,
    )


def _over_fm(ours: Measurements, fm: Measurements) -> Comparison:
    return compare(ours, {BASELINE: fm})[BASELINE]
