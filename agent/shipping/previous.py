"""For `assay run --from`: which run is meant, and whether the new model beats that run's."""

from pathlib import Path

import numpy as np

from agent.record import stored
from agent.record.decision import decide_again
from agent.record.ledger import Ledger, open_run, readable_runs
from agent.shipping.predict import on_test_window
from agent.shipping.trained import Trained
from frozen.data import kept
from frozen.data.cuts import in_zone, parse_moment
from frozen.data.dataset import Dataset
from frozen.errors import AssayError
from frozen.files import write_json
from frozen.judge import final, looks, submission
from frozen.params import Runner
from frozen.scoring.prediction import Prediction

LATEST = "latest"


def earlier_run(home: Path, name: str, ours: Ledger) -> Ledger | None:
    """`latest` is the finished run with the newest test window. In the first week there is none."""
    if name != LATEST or (home / "runs" / name).exists():
        earlier = open_run(home, name)
        if earlier.folder.resolve() == ours.folder.resolve():
            raise AssayError(
                f"the data has the test window of {name} itself: add newer days, or give a new --name"
            )
        return earlier
    finished = [each for each in readable_runs(home) if each.finish and each.folder != ours.folder]
    return max(finished, key=lambda each: each.start.manifest.windows["test"].end, default=None)


def compare(home: Path, own: Runner, ledger: Ledger, data: Dataset, result: stored.Final) -> stored.Final:
    """The result with its test gain over the earlier model as that was fitted, or a notice of why not."""
    inherited = ledger.start.inherited
    if not (inherited and result.look):
        return result

    result.previous = inherited.run
    try:
        gain = _gain(Trained.of_run(home, open_run(home, inherited.run), own), ledger, data)
        result.gains["previous"] = gain
    except AssayError as error:
        result.notices.append(f"There is no comparison with the model of {inherited.run}: {error}.")
    result.decision = decide_again(result, ledger.start.manifest)
    write_json(ledger.folder / "final.json", result)
    return result


def _gain(old: Trained, ledger: Ledger, data: Dataset) -> stored.Comparison:
    fitted_until = parse_moment(old.manifest.windows["test"].history_end)
    if in_zone(fitted_until, old.manifest.time_zone) > in_zone(
        data.manifest.windows["test"].start, data.manifest.time_zone
    ):
        raise AssayError("it was fitted on some of this test window")

    ours = kept.load(ledger.folder)
    assert ours
    theirs = on_test_window(old, kept.over_files_of(old.spec, ours, ours.split), ledger.start.dataset, data)
    scores = {"final": submission.read(ledger.folder / "submission.csv", data, "test"), "previous": theirs}
    models = {name: {"test": Prediction(values[None])} for name, values in scores.items()}

    seen = ledger.folder / looks.SEEN_FILE
    unseen = {"test": ~np.isin(data.identities("test"), np.load(seen))} if seen.exists() else {}
    return stored.Comparison(**final.gains(data, "test", models, unseen)["previous"].model_dump())
