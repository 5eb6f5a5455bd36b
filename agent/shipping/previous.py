"""For `assay run --from`: which run is meant, and whether the new model beats that run's."""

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
from frozen.files import write_json
from frozen.finalize import measure, submission
from frozen.judge.looks import looks
from frozen.params import Runner
from frozen.records.comparison import Comparison
from frozen.records.decision import decide
from frozen.records.final import Final
from frozen.records.manifest import Manifest
from frozen.scoring.prediction import Prediction

LATEST = "latest"


def earlier_run(home: Path, name: str, ours: Ledger, dataset: str) -> Ledger | None:
    """`latest` is this data set's finished run with the newest test window, if there is one."""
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


def compare(home: Path, own: Runner, ledger: Ledger, data: Dataset, result: Final) -> Final:
    """The result with its test gain over the earlier model as that was exported, or a notice of why not."""
    inherited = ledger.start.inherited
    if not (inherited and result.look):
        return result

    result.previous = _last_exported(home, inherited.run)
    try:
        old = Trained.of_run(home, open_run(home, result.previous), own)
        result.gains["previous"], notices = _gain(old, ledger, data)
        result.notices += notices
    except AssayError as error:
        result.notices.append(f"There is no comparison with the model of {result.previous}: {error}.")
    result.decision = decide(result, ledger.start.manifest.ranking)
    write_json(ledger.folder / "final.json", result)
    return result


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


def _gain(old: Trained, ledger: Ledger, data: Dataset) -> tuple[Comparison, list[str]]:
    """Return the gain on the test rows that the old model has not learnt from, and the notices on it."""
    shipped, history_end = exported.recall(old)
    is_new = _lists_from(data, in_zone(history_end, old.manifest.time_zone))
    seen_file, counted = ledger.folder / looks.SEEN_FILE, is_new
    if seen_file.exists():
        counted = is_new & ~np.isin(data.identities("test"), np.load(seen_file))
    if not (counted.any() and data.lists("test", counted).mixed):
        raise AssayError(
            f"it was fitted on this test window, up to {history_end}, which leaves no list to compare"
        )

    ours = saved_spec.load(ledger.folder)
    assert ours
    spec = saved_spec.over_files_of(old.spec, ours, ours.split)
    scores = {
        "final": submission.read(ledger.folder / "submission.csv", data, "test"),
        "previous": on_test_window(shipped, spec, ledger.start.dataset, data, is_new),
    }
    models = {name: {"test": Prediction(values[None])} for name, values in scores.items()}
    gain = measure.gains(data, "test", models, {"test": counted})["previous"]

    notices = []
    if not is_new.all():
        notices.append(
            f"The model of {old.name} was fitted on some of this test window, up to {history_end}, so the "
            f"comparison with it is on the {counted.mean():.0%} of the rows that are new to both."
        )
    return gain, notices


def _lists_from(data: Dataset, moment: datetime) -> Array:
    """Return which test rows are from that moment on. A request that began before it is left out whole."""
    if moment <= in_zone(data.manifest.windows["test"].start, data.manifest.time_zone):
        return np.ones(data.manifest.windows["test"].rows, bool)
    truth, is_early = data.truth("test"), data.logged_times("test") < tick(moment)
    are_requests = not np.array_equal(truth.group, truth.user)
    return ~np.isin(truth.group, truth.group[is_early]) if are_requests else ~is_early
