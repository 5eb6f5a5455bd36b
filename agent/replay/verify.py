"""`assay verify`: recompute a run from its folder alone, in a temporary one, and compare."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from agent.present.display import Display
from agent.record.events import Experiment, Finish, Start
from agent.record.ledger import FILE, Ledger
from agent.replay.agreement import Agreement, Difference
from agent.research import frozen_copy
from agent.research.dvc_lab import DvcLab, fork_servers
from agent.workspace.history import pinned_code
from frozen import paths, scratch
from frozen.data.dataset.eval_sets import TEST_FILES
from frozen.data.presets.presets import PRESETS, SIMULATED, resolve
from frozen.data.spec import saved_spec
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.finalize import previous
from frozen.guard import pins
from frozen.judge.looks import looks, seen_rows
from frozen.params import Params, Runner
from frozen.records.final import Final
from frozen.training import candidate_store


def verify(
    home: Path, ledger: Ledger, only: str | None, dataset: str | None, runner: Runner, display: Display
) -> None:
    """Recompute the run, or `only` one step, and raise at the first difference. `dataset` is a moved spec."""
    start, steps = ledger.start, _steps(ledger, only)
    try:
        todays_pins = pins.verify()
    except AssayError as error:
        raise AssayError(f"{error}. This run was made under commit {start.commit}") from None
    _check_files(ledger)

    with (
        pinned_code(home, start.pins, start.commit) as code,
        scratch.folder("verify") as folder,
        fork_servers() as servers,
    ):
        if start.pins != todays_pins:
            display.say(
                f"{start.name}: recomputing with the code that made it, from this repository's history."
            )
        copy = None if dataset else frozen_copy.find(home, start)
        dataset, has_log = _locate(home, ledger, dataset, copy)
        dataset = _furnish(folder, home, ledger, dataset)
        lab = DvcLab(folder, display.stage, record=False, code=code, servers=servers)

        display.begin(f"{start.name}: freezing the data and training the baseline")
        if not has_log:
            display.say(f"{start.name}: the raw log is not here, so this starts from the copy that it froze.")
        lab.prepare(dataset, None if has_log else copy)
        if has_log and copy and _was_updated(lab, start, copy):
            display.say(
                f"{start.name}: its rows have been updated since, so this uses the copy that it froze."
            )
            lab.prepare(dataset, copy)
        manifest = lab.manifest()
        if (manifest.digest, manifest.test_key) != (start.manifest.digest, start.manifest.test_key):
            raise Difference(f"{start.name}: the data differs from the data that the run was made on")
        agreement = Agreement(start, lab.yardsticks())

        for step in steps:
            if step.result.retry and isinstance(step, Experiment):
                display.say(f"{step.name}: not compared ({step.result.reason})")
                continue
            display.begin(step.name)
            params = _with_previous(_params(step, dataset, runner, bool(only)), ledger)
            # The code that made the run may read a key of the judge's that has been retired since.
            lab.write(ledger.candidate(step.candidate), params.written() | {"judge": step.params["judge"]})
            lab.run_as_written(step.name)
            agreement.check_step(step, lab, with_portfolio=not only)
            verdict = lab.judgement().verdict
            recorded = (
                "as recorded" if verdict == step.result.verdict else f"recorded as {step.result.verdict}"
            )
            display.say(f"{step.name}: {verdict}, {recorded}")
    display.say((f"{start.name} verified: {agreement}", "bold green"))


def published(home: Path, display: Display) -> Iterator[Ledger]:
    """Yield each published run whose data is here or, where none is published, the workspace's own."""
    files = sorted(home.glob(f"runs/published/*/{FILE}"))
    if not files:
        own = [
            ledger for file in sorted(home.glob(f"runs/*/{FILE}")) if (ledger := Ledger(file.parent)).events
        ]
        if not own:
            raise AssayError("there is no run to verify: `assay run` and `assay submit --with` make one")
        yield from own

    shared = Path(os.environ.get("ASSAY_DATA", home))
    downloads = {path.name.lower() for path in home.glob("data/*")}.intersection(PRESETS)
    for file in files:
        ledger = Ledger(file.parent)
        dataset = ledger.start.dataset
        at_hand = dataset in downloads or (home / dataset).exists() or (shared / dataset).exists()
        if dataset in SIMULATED or at_hand:
            yield ledger
        else:
            display.say(f"{ledger.start.name}: skipped, since its data ({dataset}) is not here")


def _steps(ledger: Ledger, only: str | None) -> list[Experiment | Finish]:
    if only is None:
        return ledger.steps

    wanted = []
    for step in ledger.steps:
        short = str(step.number) if isinstance(step, Experiment) else "final"
        if only in (step.name, short, short.zfill(2)):
            wanted.append(step)
    if not wanted:
        raise AssayError(f"{ledger.start.name} has no experiment {only}: give a number, a name or `final`")
    return wanted


def _check_files(ledger: Ledger) -> None:
    for params in ledger.shelf.glob("*/params.json"):
        ledger.candidate(params.parent.name)
    if ledger.finish:
        final, submission = ledger.finish.final, ledger.folder / "submission.csv"
        try:
            same = Final.model_validate_json((ledger.folder / "final.json").read_bytes()) == final
        except (OSError, ValueError):
            same = False
        if not same:
            raise Difference(f"{ledger.folder / 'final.json'} differs from the ledger")
        if submission.exists() and sha256_file(submission) != final.submission:
            raise Difference(f"{submission} is not the one in the ledger")


def _locate(home: Path, ledger: Ledger, moved_to: str | None, copy: Path | None) -> tuple[str, bool]:
    """Return the data set to freeze, and whether its raw log is here. If it is not, there is a `copy`."""
    dataset = moved_to or ledger.start.dataset
    if dataset in SIMULATED:
        return dataset, True
    try:
        resolve(dataset, home)
    except AssayError as error:
        if copy:
            return dataset, False
        raise AssayError(
            f"{error}. `dvc pull` brings the log as the run froze it, if that was pushed"
        ) from None
    return moved_to or _own_spec(home, ledger), True


def _own_spec(home: Path, ledger: Ledger) -> str:
    """Return the run's data set or, if that may now give other windows or suspects, the spec that it kept."""
    dataset, as_run = ledger.start.dataset, saved_spec.load(ledger.folder)
    if as_run is None or dataset in PRESETS:
        return dataset
    today = resolve(dataset, home)
    if today.trusted != as_run.trusted or saved_spec.is_earlier_state_of(as_run, today):
        return str((ledger.folder / saved_spec.FILE).resolve())
    return dataset


def _was_updated(lab: DvcLab, start: Start, copy: Path) -> bool:
    """Return whether the log still has the run's impressions, but other outcomes or side rows for them."""
    now = lab.manifest()
    has_same_rows = (now.test_key, now.rows) == (start.manifest.test_key, start.manifest.rows)
    files, frozen = (frozen_copy.files(each) for each in (lab.folder / paths.DATASET.parent, copy))
    has_same_test = all(files.get(name) == frozen[name] for name in frozen if name in TEST_FILES)
    return has_same_rows and not (now.digest == start.manifest.digest and has_same_test)


def _furnish(empty: Path, home: Path, ledger: Ledger, dataset: str) -> str:
    """Give an empty workspace what the run needs. Returns the data set's name as seen from there."""
    shutil.copytree(ledger.shelf, empty / candidate_store.FOLDER)
    if ledger.finish and ledger.finish.final.look is None:
        looks.note(empty, ledger.start.manifest.test_key, "another")  # so it stays sealed
    elif ledger.finish and (ledger.folder / looks.SEEN_FILE).exists():
        rows = np.load(ledger.folder / looks.SEEN_FILE)
        seen_rows.save_rows(empty, "earlier", rows, development=rows[:0])
        looks.note(empty, "earlier", "another")

    if dataset not in PRESETS and (home / dataset).exists():
        return str((home / dataset).resolve())
    if (home / "data").is_dir() and not ledger.start.manifest.simulated:
        (empty / "data").symlink_to(home / "data")
    return dataset


def _params(step: Experiment | Finish, dataset: str, own: Runner, alone: bool) -> Params:
    recorded = step.settings
    runner = recorded.runner.placed_by(own)
    params = recorded.changed(dataset=dataset, runner=runner)
    if alone and isinstance(step, Experiment):
        return params.changed(ensemble={"members": []})  # or every member would be retrained
    return params


def _with_previous(params: Params, ledger: Ledger) -> Params:
    """Return the params with the earlier model's scores in this run folder, if it has and used them."""
    declared, file = params.finalize.previous, (ledger.folder / previous.FILE).resolve()
    if declared is None:
        return params
    was_compared = ledger.finish and "previous" in ledger.finish.final.gains
    here = declared.changed(file=str(file)).written() if was_compared and file.exists() else None
    return params.changed(finalize=params.finalize.changed(previous=here))
