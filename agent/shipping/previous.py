"""For `assay run --from`: which run is meant, and its model's scores for the new test window."""

import os
from datetime import datetime
from pathlib import Path

import numpy as np

from agent.record.ledger import Ledger, open_run, readable_runs, recency
from agent.shipping import exported
from agent.shipping.predict import on_test_window
from agent.shipping.trained import Trained
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.presets.presets import resolve
from frozen.data.spec import saved_spec
from frozen.data.spec.cuts import in_zone, tick
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.finalize import previous
from frozen.params import Previous, Runner
from frozen.records.manifest import Manifest

LATEST = "latest"


def earlier_run(home: Path, name: str, ours: Ledger, dataset: str) -> Ledger | None:
    """Return the named run. `latest` is this data set's finished run with the newest test window, if any."""
    if name != LATEST or (home / "runs" / name).exists():
        earlier = open_run(home, name)
        if earlier.folder.resolve() == ours.folder.resolve():
            raise AssayError(
                f"the data has the test window of {name} itself: add newer days, or give a new --name"
            )
        return earlier
    spec = resolve(dataset, home)
    finished = [each for each in readable_runs(home) if each.finish and each.folder != ours.folder]
    of_this_log = [each for each in finished if _is_of(spec, each.start.manifest)]
    return max(of_this_log, key=lambda each: (_test_end(each), recency(each.folder)), default=None)


def score_test_rows(home: Path, own: Runner, ledger: Ledger, data: Dataset) -> Previous | None:
    """Save the earlier model's scores in the run folder, and return the param that declares them."""
    if not ledger.start.inherited:
        return None

    run, file = _last_exported(home, ledger.start.inherited.run), ledger.folder / previous.FILE
    try:
        previous.save(file, *_scores(Trained.of_run(home, open_run(home, run), own), ledger, data))
    except AssayError as error:
        previous.save(file, np.zeros(0), np.zeros(0, bool), "", problem=str(error))
    return Previous(run=run, file=os.path.relpath(file, home), sha256=sha256_file(file))


def _is_of(spec: Spec, manifest: Manifest) -> bool:
    return (manifest.name, manifest.user_column, manifest.item_column) == (spec.name, spec.user, spec.item)


def _test_end(ledger: Ledger) -> datetime:
    manifest = ledger.start.manifest
    return in_zone(manifest.windows["test"].end, manifest.time_zone)


def _last_exported(home: Path, earlier: str) -> str:
    """Return that run or, if it was held back, the nearest exported one of those that it descends from."""
    runs = {each.start.name: each for each in readable_runs(home)}
    name: str | None = earlier
    while name in runs:
        run = runs.pop(name)
        if exported.exists(run.folder):
            return run.start.name
        name = run.start.inherited.run if run.start.inherited else None
    return earlier


def _scores(old: Trained, ledger: Ledger, data: Dataset) -> tuple[Array, Array, str]:
    """Return the scores of the model as it was exported, the rows that are new to it, and its last day."""
    shipped, history_end = exported.recall(old)
    is_new = _lists_from(data, in_zone(history_end, old.manifest.time_zone))
    if not is_new.any():
        return np.zeros(len(is_new)), is_new, str(history_end)

    ours = saved_spec.load(ledger.folder)
    assert ours
    spec = saved_spec.over_files_of(old.spec, ours, ours.split)
    return (
        on_test_window(shipped, spec, ledger.start.dataset, data, history_end, is_new),
        is_new,
        str(history_end),
    )


def _lists_from(data: Dataset, moment: datetime) -> Array:
    """Return which test rows are from that moment on. A request that began before it is left out whole."""
    if moment <= in_zone(data.manifest.windows["test"].start, data.manifest.time_zone):
        return np.ones(data.manifest.windows["test"].rows, bool)
    user, group = (column.to_numpy() for column in data.rows("test", ["user", "group"]).columns)
    is_early, are_requests = data.logged_times("test") < tick(moment), not np.array_equal(group, user)
    return ~np.isin(group, group[is_early]) if are_requests else ~is_early
