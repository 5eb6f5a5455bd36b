"""`assay verify`: recompute a run from its folder alone, in a temporary one, and compare."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent.agreement import Agreement, Difference
from agent.display import Display
from agent.events import Experiment, Finish
from agent.lab import Lab
from agent.ledger import FILE, Ledger
from frozen import paths, store
from frozen.data.frozen import Frozen
from frozen.data.presets import PRESETS
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.guard import looks, pins
from frozen.params import Runner
from frozen.scoring.final import Final
from frozen.scoring.yardsticks import Yardsticks


def verify(
    home: Path, ledger: Ledger, only: str | None, dataset: str | None, runner: Runner, display: Display
) -> None:
    start, steps = ledger.start, _steps(ledger, only)
    changed = f"frozen/ has changed since this run, which was made under commit {start.commit}"
    try:
        if pins.verify() != start.pins:
            display.say(f"Notice: {changed}. Recomputing with today's code.")
    except AssayError as error:
        raise AssayError(f"{error}. {changed}") from None
    _check_files(ledger)
    agreement = Agreement(start)
    with tempfile.TemporaryDirectory(prefix="assay-verify-") as folder:
        lab, name = _set_up(home, Path(folder), ledger, dataset or start.dataset, display)
        manifest = Frozen(lab.folder / paths.FROZEN).manifest
        if (manifest.digest, manifest.test_key) != (start.manifest.digest, start.manifest.test_key):
            raise Difference(f"{start.name}: the data differs from the data that the run was made on")
        fm = Yardsticks.load(lab.folder / paths.BASELINE)
        agreement.check("the baseline", start.yardsticks.valid, fm.valid)
        for step in steps:
            if step.result.retry and isinstance(step, Experiment):
                display.say(f"{step.name}: not compared ({step.result.reason})")
                continue
            display.begin(step.name)
            params = step.params | {"dataset": name, "runner": _runner(step, runner)}
            if only and isinstance(step, Experiment):
                params["ensemble"] = {"members": []}  # or every member would be retrained
            lab.run(step.name, ledger.candidate(step.candidate), params)
            agreement.check_step(step, lab, with_portfolio=not only)
            display.say(f"{step.name}: {step.result.verdict}, as recorded")
    display.say((f"{start.name} verified: {agreement}", "bold green"))


def published(home: Path, display: Display) -> Iterator[Ledger]:
    if not (files := sorted(home.glob(f"runs/published/*/{FILE}"))):
        raise AssayError("nothing is published in runs/published: name a run")
    for ledger in (Ledger(file.parent) for file in files):
        dataset, shared = ledger.start.dataset, Path(os.environ.get("ASSAY_DATA", home))
        downloaded = dataset in PRESETS and dataset in (path.name.lower() for path in home.glob("data/*"))
        at_hand = any((folder / dataset).exists() for folder in (home, shared))
        if ledger.start.manifest.simulated or downloaded or at_hand:
            yield ledger
        else:
            display.say(f"{ledger.start.name}: skipped, since its data ({dataset}) is not here")


def _steps(ledger: Ledger, only: str | None) -> list[Experiment | Finish]:
    steps = ledger.steps
    short = [str(step.number) if isinstance(step, Experiment) else "final" for step in steps]
    wanted = [s for s, n in zip(steps, short, strict=True) if only in (None, s.name, n, n.zfill(2))]
    if only and not wanted:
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


def _set_up(home: Path, scratch: Path, ledger: Ledger, dataset: str, display: Display) -> tuple[Lab, str]:
    shutil.copytree(ledger.shelf, scratch / store.SHELF)
    if ledger.finish and ledger.finish.final.look is None:
        looks.register(scratch, ledger.start.manifest.test_key, "another", False)  # so it stays sealed
    if dataset not in PRESETS and (home / dataset).exists():
        dataset = str((home / dataset).resolve())
    elif (home / "data").is_dir() and not ledger.start.manifest.simulated:
        (scratch / "data").symlink_to(home / "data")
    display.begin(f"{ledger.start.name}: freezing the data and training the baseline")
    lab = Lab(scratch, display.stage, record=False)
    lab.prepare({"dataset": dataset})
    return lab, dataset


def _runner(step: Experiment | Finish, own: Runner) -> dict[str, Any]:
    """A ledger may come from anyone, so it decides neither where code runs nor whether it is confined."""
    return {**step.params["runner"], **own.model_dump(include={"scheduler", "allow_unconfined"})}
