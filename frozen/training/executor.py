"""The work of one job: fit a candidate on a window's history, score its rows, and probe the model."""

import shutil
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from frozen.candidate import Candidate
from frozen.contracts import Finding
from frozen.data.dataset import ablation
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.guard import lookahead, pins
from frozen.guard.jobs import feed_for, open_job, scorer
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.runner import untrusted
from frozen.runner.job import Feed, Job, JobStep
from frozen.runner.tables import StoredTable
from frozen.scoring.prediction import Predictions
from frozen.training.fit_caches import PartCache, SavedModels


@dataclass(frozen=True)
class FitRequest:
    candidate: Candidate
    window: str
    keep_state: Path | None = None
    """Where to save the fitted models."""
    without: ablation.Without = None
    """Columns, or the clock, of which the model is to learn nothing."""
    probed_down_to: float | None = None
    """For a deep probe, the fewest requests on which look-ahead must be found."""
    with_random_rows: bool = True
    """Whether to score the window's random-exposure rows too."""
    is_probed: bool = True
    after_the_look: bool = False
    """With feedback, whether formulas get the test window's outcomes. Any other window's they always get."""
    fitted: SavedModels | None = None
    """Models to score with, in place of a new fit."""


@dataclass(frozen=True)
class Fitted:
    predictions: Predictions
    curve: list[float]
    findings: list[Finding]
    series: dict[int, untrusted.Series] = field(default_factory=dict)
    """By seed."""
    has_formulas: bool = False
    """Only through those can a feed move its scores."""
    unexplained: float = 0


@dataclass(frozen=True)
class Task:
    """All that a job needs, on whichever machine it runs."""

    request: FitRequest
    folder: Path
    last_user: int | None
    runner: Runner
    pinned: str
    for_later: Path | None
    """Where to leave the models for later requests with the same history."""
    parts: PartCache
    training_rows: int

    def open(self) -> Dataset:
        if pins.verify() != self.pinned or not self.folder.exists():
            raise AssayError(
                "a Dask worker must run this workspace's code and see its files at the same paths"
            )
        return Dataset(self.folder, self.last_user)


def fit_seed(task: Task, seed: int, out: Path) -> SavedModels:
    data, request = task.open(), task.request
    runner = task.runner.model_copy(update={"first_seed": seed, "seeds": 1})
    schema = ablation.schema(data.schema, request.without)
    with open_job(request.candidate, schema, runner, data.manifest.rows) as job:
        fit = _add_fit(job, task, data)
        job.run()
        untrusted.copy(fit.state, out, job.limits.memory)
        return SavedModels(out, fit.report())


def join_seeds(seeds: list[SavedModels | Refused]) -> SavedModels | Refused:
    """Return the first seed's file with the others' models after its own, or the first refusal."""
    states = [each for each in seeds if isinstance(each, SavedModels)]
    if len(states) < len(seeds):
        return next(each for each in seeds if isinstance(each, Refused))
    with states[0].path.open("ab") as joined:
        for state in states[1:]:
            with state.path.open("rb") as models:
                models.seek(StoredTable(state.path).end)  # all seeds have the same formulas
                shutil.copyfileobj(models, joined)
    states[0].report.series = {seed: each for state in states for seed, each in state.report.series.items()}
    return states[0]


def fit_and_score(task: Task, fitted: SavedModels | None) -> Fitted:
    """Return the window's predictions, from the `fitted` models or else from a new fit."""
    # Another experiment, here or on another Dask worker, may be making the same parts.
    lock = None if fitted else task.parts.lock_for(task.request.candidate)
    with FileLock(lock) if lock else nullcontext():
        return _fit_and_score(task, fitted)


def _fit_and_score(task: Task, fitted: SavedModels | None) -> Fitted:
    data, request, runner = task.open(), task.request, task.runner
    window, candidate = request.window, request.candidate
    schema = ablation.schema(data.schema, request.without)
    with open_job(candidate, schema, runner, data.manifest.rows) as job:
        if fitted is None:
            fit = _add_fit(job, task, data)
        state = fitted.path.resolve() if fitted else fit.state
        names = data.eval_sets(window) if request.with_random_rows else [window]
        feed = _feed(request, data) if schema.feedback else None
        rows, places = ablation.table(data.rows(window), request.without)
        scored = {window: (job.score(state, rows, feed=feed), places)}

        # A stream is slow, so it gets one cut. The other probes run at once, with no feed.
        probe = lookahead.Probe(rows, schema.together, candidate) if _is_probed(request) else None
        is_streamed = bool(feed and feed.is_streamed)
        cuts = probe.tables(1 if is_streamed else None) if probe else []
        prefixes = [job.score(state, prefix, feed=feed) for prefix in cuts]
        unfed = job.score(state, rows) if probe and is_streamed else scored[window][0]
        for name in names[1:]:
            rows, places = ablation.table(data.rows(name), request.without)
            scored[name] = job.score(state, rows, feed=feed), places
        del rows, cuts, feed  # or they would be in memory for the whole fit
        job.run()

        predictions = {name: step.prediction().take(places) for name, (step, places) in scored.items()}
        if probe:
            probe.check(predictions[window], [step.prediction() for step in prefixes])
            score = scorer(state, candidate, schema, runner, data.manifest.rows)
            if request.probed_down_to is not None:
                probe.search_deeply(unfed.prediction(), score, request.probed_down_to)
            elif window == "valid" and trust_in(candidate).needs_lookahead_search:
                probe.search(unfed.prediction(), score)

        report = fitted.report if fitted else fit.report()
        if not fitted and trust_in(candidate).may_share_fits:
            task.parts.add(fit.new_parts, job.limits.memory)
        for place in (request.keep_state, task.for_later):
            if place and place != state:
                untrusted.copy(state, place, runner.seeds * job.limits.memory)
        if task.for_later and task.for_later != state:
            SavedModels(task.for_later, report).complete()
        has_formulas = scored[window][0].has_formulas
        return Fitted(
            predictions, report.curve, report.findings, report.series, has_formulas, report.unexplained
        )


def _feed(request: FitRequest, data: Dataset) -> Feed | None:
    if request.window == "test" and not request.after_the_look:
        return None
    return feed_for(request.candidate, ablation.table(data.feed(request.window), request.without)[0])


def _is_probed(request: FitRequest) -> bool:
    if request.without or not request.is_probed:
        return False  # without columns, the same code has passed on the rows as they are
    return request.window in ("valid", "test") or trust_in(request.candidate).needs_lookahead_search


def _add_fit(job: Job, task: Task, data: Dataset) -> JobStep:
    request = task.request
    return job.fit(
        ablation.in_groups(data.history_in_groups(request.window), request.without),
        most_rows=task.training_rows,
        parts=task.parts.folder,
        leaves_parts=trust_in(request.candidate).may_share_fits,
    )
