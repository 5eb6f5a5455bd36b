"""`assay export`: one folder that scores without the workspace, the log, git or DVC."""

import json
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from pathlib import Path

from agent.present import card
from agent.present.card import BlockToReview, Card, Serving
from agent.research import frozen_copy
from agent.shipping import exported, folder, trust
from agent.shipping.fitting import fit_into, validated_into
from agent.shipping.serving_check import ServingRun, TooHeavy, check_on_test, score_example, serve_window
from agent.shipping.trained import Trained
from agent.workspace.history import pinned_code
from frozen import paths, scratch
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.eval_sets import TEST
from frozen.data.freeze.freeze import freeze
from frozen.data.freeze.rows import read_labelled
from frozen.data.presets.presets import resolve
from frozen.data.spec import saved_spec
from frozen.data.spec.cuts import DAY_MS
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError
from frozen.files import sha256_text, write_atomic
from frozen.finalize import submission
from frozen.guard import pins
from frozen.guard.jobs import check_machine
from frozen.paths import CODE
from frozen.records.comparison import judged
from frozen.records.decision import suspects_of
from frozen.records.portfolio import Blend
from frozen.serving import bundle, training_profile
from frozen.training.queue import Queue

GAP_REQUESTS = 200
PARTS = re.compile(
    r"export\.json|MODEL_CARD\.md|MLmodel|requirements\.txt|(conda|python_env)\.yaml"
    r"|(serving_)?input_example\.json|code/(assay_model\.py|__pycache__.*)|(runtime|fitted)/frozen/.*"
    r"|candidates/c[0-9a-f]+/(params\.json|\w+\.py)|models/c[0-9a-f]+\.bin"
    r"|serving/(known\.(json|npz)|(user|item|table\d+)s\.parquet|\.?state\.pickle.*)"
)
"""The files that an export of any version has. Any other file in its folder is the user's."""


def export(model: Trained, out: Path, refit: bool, single: bool, begin: Callable[[str], None]) -> Card:
    """Write the folder, which appears whole or not at all, and only once it has been seen to work."""
    suspects = suspects_of(model.final, model.manifest)
    model = trust.cleared(model)
    blend = _blend(model, single)
    for name in blend.members:
        check_machine(model.candidate(name), model.runner)

    with scratch.folder("export") as work, pinned_code(model.home, model.pins, model.commit) as code:
        job = _Export(model, blend, work, code, begin)
        with model.output(out).folder(_is_an_export, _is_part_of_an_export) as draft:
            found = job.build(draft, refit, trusted=suspects)
            write_atomic(draft / card.FILE, card.write(found).encode())
        if model.ledger:
            exported.remember(model, blend, job.fits, job.refitted_until)
    return found


def _is_an_export(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return {"format", "portfolio"} <= set(json.loads((folder / bundle.FILE).read_bytes()))
    return False


def _is_part_of_an_export(path: Path) -> bool:
    return bool(PARTS.fullmatch(path.as_posix()))


class _Export:
    def __init__(
        self, model: Trained, blend: Blend, work: Path, code: Path, begin: Callable[[str], None]
    ) -> None:
        self._model, self._blend, self._work, self._code, self._begin = model, blend, work, code, begin
        self._members = [model.candidate(name) for name in blend.members]
        self.fits = work / "fits"
        self.refitted_until: date | None = None

    def build(self, out: Path, refit: bool, trusted: list[str]) -> Card:
        model = self._model
        self._begin("Reading the log")
        try:
            log, unmeasured = self._freeze(), ""
        except (AssayError, OSError) as error:
            if refit or not (model.folder / training_profile.FOLDER).exists():
                raise AssayError(f"this export needs the log: {error}") from None
            log, unmeasured = None, "the log could not be read"

        fits, rows = self._fits(log, refit)
        described = folder.write(out, model, self._blend, fits, CODE if refit else self._code)
        is_single = len(self._blend.members) < len(model.portfolio.members)
        serving = None
        if log:
            serving, unmeasured = self._try_out(out, *log, is_submitted=not (refit or is_single))
        else:
            score_example(out)

        return Card(
            name=model.name,
            manifest=model.manifest,
            final=model.final,
            validation=judged(model.portfolio.cross_validated),
            single=model.portfolio.members[self._members[0].hash].alone if is_single else None,
            trusted=trusted,
            refit=refit,
            rows=rows,
            members={
                name: (member.weight, self._about(name)) for name, member in self._blend.members.items()
            },
            to_review=self._to_review(),
            needs=list(dict.fromkeys(described.spec.shown())),
            overrides=list(described.overrides().values()),
            packages=described.packages,
            serving=serving,
            horizon_days=described.horizon_ms / DAY_MS,
            outcomes=described.feed_headers(),
            decimal_comma=described.spec.decimal == ",",
            unmeasured=unmeasured,
        )

    def _freeze(self) -> tuple[Spec, Dataset]:
        """Return the run's own windows if they are still in the log, and else today's."""
        model, place = self._model, self._work / "frozen"
        spec, copy = model.spec, frozen_copy.find(model.home, model.ledger.start) if model.ledger else None
        if copy and model.pins == pins.digest() and frozen_copy.has_files_of(copy, spec):
            return spec, Dataset(copy / paths.DATASET.name)
        try:
            freeze(spec, place)
        except (AssayError, OSError):
            today = resolve(self._model.dataset, self._model.home)
            spec = saved_spec.over_files_of(spec, today, today.split)
            freeze(spec, place)
        return spec, Dataset(place)

    def _fits(self, log: tuple[Spec, Dataset] | None, refit: bool) -> tuple[Path, int]:
        """Return the folder with the fitted members, and the number of rows that they learnt from."""
        model, fits = self._model, self.fits
        rows = model.manifest.windows["test"].history_rows
        if log is None or (not refit and (model.folder / training_profile.FOLDER).exists()):
            return model.folder, rows

        spec, data = log
        if refit:
            self._begin("Fitting on every labelled row")
            history, sides, self.refitted_until = read_labelled(self._for_refit(spec), data.manifest)
            fit_into(fits, self._members, history, sides, Queue(data, model.runner))
            return fits, len(history)

        shutil.copytree(model.folder / "models", fits / "models")  # Assay 0.1.0 kept only these
        training_profile.save(data.history("test"), data.sides(), data.schema, fits / training_profile.FOLDER)
        return fits, rows

    def _for_refit(self, spec: Spec) -> Spec:
        """Return the kept spec with today's files and `split.end`, and the longer of the two embargoes.

        The kept spec ends where the test window fell, and a pattern may match more files than it did.
        """
        today = self._model.todays_spec()
        if today is None:
            return spec
        embargo = max(spec.embargo, today.embargo)
        return spec.model_copy(
            update={"log": today.log, "split": today.split, "folds": [], "embargo": embargo}
        )

    def _try_out(
        self, out: Path, spec: Spec, data: Dataset, is_submitted: bool
    ) -> tuple[Serving | None, str]:
        """Return what was measured of the folder, or why nothing was. Raise `CheckFailed` if it is faulty."""
        self._begin("Scoring the test rows from the folder, and validation one request at a time")
        expected = self._submission(data) if is_submitted else None
        with ThreadPoolExecutor(1) as beside:
            validated = beside.submit(self._serve_validation, spec, data)
            try:
                on_test = check_on_test(out, spec, data, expected)
            except TooHeavy as error:
                score_example(out)
                return None, str(error)

        try:
            on_valid = validated.result()
        except AssayError as error:
            return None, str(error)
        gaps = on_valid.gaps(data, "valid")
        return Serving(
            milliseconds=on_test.milliseconds,
            list_rows=on_test.served.sum() / on_test.requests,
            requests=on_valid.requests,
            alone=gaps["alone"],
            with_recent=gaps["with_recent"],
            gives_submission=expected is not None,
            observed=on_test.observed_gap(expected),
        ), ""

    def _submission(self, data: Dataset) -> Array | None:
        """Return the submitted scores, if the log still has the test rows that they are for."""
        model, file, test_rows = self._model, self._model.folder / "submission.csv", TEST.rows_file
        if not (model.ledger and file.exists()) or data.manifest.test_key != model.manifest.test_key:
            return None
        copy = frozen_copy.find(model.home, model.ledger.start)
        if copy and frozen_copy.files(copy)[test_rows] != data.manifest.files[test_rows]:
            return None
        return submission.read(file, data, "test")

    def _serve_validation(self, spec: Spec, data: Dataset) -> ServingRun:
        """The exported members have learnt from validation, so the gap is measured on ones that have not."""
        fits, twin = self._work / "valid", self._work / "twin"
        validated_into(fits, self._members, Queue(data, self._model.runner))
        folder.write(twin, self._model, self._blend, fits)
        return serve_window(twin, spec, data, "valid", GAP_REQUESTS)

    def _about(self, name: str) -> str:
        experiments = self._model.ledger.experiments if self._model.ledger else []
        return next((each.notes.hypothesis for each in experiments if each.candidate == name), "")

    def _to_review(self) -> list[BlockToReview]:
        """Return every block that is not the library's."""
        shipped = pins.read(self._code)["shipped"]
        by_model = self._model.ledger.model_written if self._model.ledger else set()
        digests = {
            (member.hash, name): sha256_text(text)
            for member in self._members
            for name, text in member.blocks.items()
        }
        return [
            BlockToReview(f"candidates/{member}/{name}.py", by_model=digest in by_model)
            for (member, name), digest in digests.items()
            if digest not in shipped
        ]


def _blend(model: Trained, single: bool) -> Blend:
    members = model.portfolio.members
    if single:
        best = max(members, key=lambda name: members[name].alone or 0)
        members = {best: members[best].model_copy(update={"weight": 1})}
    return Blend(fusion=model.portfolio.fusion, members=members)
