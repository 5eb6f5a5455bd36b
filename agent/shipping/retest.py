"""`assay retest`: a finished model on the days after its test window."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np

from agent.research.dvc_lab import warm_workers
from agent.shipping import trust
from agent.shipping.predict import on_test_window
from agent.shipping.trained import Trained
from frozen import scratch
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import resolve
from frozen.data.read.database import connect
from frozen.data.read.log import Log
from frozen.data.spec import saved_spec
from frozen.data.spec.cuts import DAY, EPOCH, RelativeCut, day_of, tick
from frozen.data.spec.spec import Spec, Split
from frozen.errors import AssayError
from frozen.finalize import external_scores
from frozen.judge.compare.rivals import Contest, gains
from frozen.judge.looks import retests
from frozen.judge.portfolio.ensemble import fuse
from frozen.kit.splits import stretches
from frozen.records.scored import Period, Retest
from frozen.refusal import Refused
from frozen.scoring.prediction import Prediction
from frozen.serving import training_profile
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

PERIODS = 4


def retest(model: Trained, dataset: str, begin: Callable[[str], None]) -> Retest:
    """Return the model's figures on every row after its test window, which serves as validation."""
    spec = _spec(model, resolve(dataset, model.home))
    with scratch.folder("retest") as folder, warm_workers():
        begin("Reading the newer log")
        freeze(spec, folder)
        data = Dataset(folder)
        queue = Queue(data, model.runner)

        recorded = retests.register(model.home, data, model.name) if data.schema.feedback else None
        since = model.manifest.windows["test"].history_end

        begin("Scoring the new days, and fitting the rivals and a fresh copy")
        with ThreadPoolExecutor(1) as beside:
            refitted = beside.submit(_refitted, model, queue)  # it takes longest, so it starts first
            ours = Prediction(on_test_window(model, spec, dataset, data, since)[None])
            contest = external_scores.against_new_rivals(queue, "test", ours, {})
        contest.models["refit"] = {"test": refitted.result()}

        if recorded is None:  # with feedback, scoring itself reads outcomes
            recorded = retests.register(model.home, data, model.name)
        scored, window = external_scores.measure(contest, {}), data.manifest.windows["test"]
        scored.notices += recorded
        return Retest(
            **dict(scored),
            run=model.name,
            start=str(window.start),
            end=str(window.end),
            rows=window.rows,
            caveat=data.manifest.caveat,
            gains_on_test=model.final.gains if model.final else {},
            periods=_periods(data, contest),
            drifted=_drifted(model, data),
            suspects=trust.untrusted(model),
        )


def _spec(model: Trained, newer: Spec) -> Spec:
    old, tested = model.spec, model.manifest.windows["test"]
    split = Split.model_validate({"valid": tested.start, "test": tested.end})
    spec = saved_spec.over_files_of(old, newer, split).model_copy(update={"refit": True})

    with connect(spec.time_zone) as db:
        log = Log(db, spec, spec.log)
        (first_day, _), (last_day, last_ms) = log.first(), log.last()
    assert not isinstance(split.valid, RelativeCut) and not isinstance(split.test, RelativeCut)
    is_after = last_ms >= tick(split.test) if isinstance(split.test, datetime) else last_day >= split.test
    if not is_after:
        raise AssayError(
            f"{newer.name} has no rows after the test window of {model.name}, which ended at {tested.end}"
        )
    if first_day < day_of(split.valid):
        return spec

    # The rivals need a history, so a log of only the new days is put after the run's own.
    if first_day < day_of(split.test) or not all(path.exists() and path not in spec.log for path in old.log):
        raise AssayError(
            f"{newer.name} begins on {first_day}. Give a log that also has the days before {tested.start}"
        )
    return spec.model_copy(update={"log": [*old.log, *spec.log]})


def _refitted(model: Trained, queue: Queue) -> Prediction:
    """Return the scores of the same portfolio, fitted on everything before the new days."""
    names = list(model.portfolio.members)
    try:
        fits = queue.fit([FitRequest(model.candidate(name), "test", after_the_look=True) for name in names])
    except Refused as refused:
        raise AssayError(f"the portfolio cannot be fitted again: {refused.refusal.reason}") from None
    members = {name: fit.predictions for name, fit in zip(names, fits, strict=True)}
    return fuse(queue.data, model.portfolio, members)["test"]


def _periods(data: Dataset, contest: Contest) -> list[Period]:
    rows = data.rows("test", ["day", "time"]).to_pandas()
    days = rows["day"].to_numpy()
    stretch: Array = stretches(rows, min(PERIODS, len(np.unique(days))))

    periods = []
    for keep in (stretch == each for each in np.unique(stretch)):
        if data.lists("test", keep).mixed:
            first, last = (str(EPOCH + int(day) * DAY) for day in (days[keep].min(), days[keep].max()))
            in_period = gains("test", contest.measure("test", {"test": keep}))
            periods.append(Period(first=first, last=last, rows=int(keep.sum()), gains=in_period))
    return periods


def _drifted(model: Trained, data: Dataset) -> list[str]:
    folder = model.folder / training_profile.FOLDER
    if not folder.exists():  # Assay 0.1.0 kept no profile, so the same history stands in
        folder = data.path / training_profile.FOLDER
        training_profile.save(data.history("valid"), data.sides(), data.schema, folder)

    rows = data.rows("test")
    sample = rows.take(np.arange(0, len(rows), len(rows) // training_profile.LATEST_ROWS + 1)).to_pandas()
    headers = data.manifest.headers | {"user": data.manifest.user_column, "item": data.manifest.item_column}
    return [headers[name] for name in training_profile.TrainingProfile.load(folder).drifted(sample)]
