"""`assay export`: one folder that scores without the workspace, the log, git or DVC."""

import shutil
import tempfile
from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np

from agent.present import card
from agent.present.card import Block, Card, Serving
from agent.record.decision import suspects_of
from agent.record.stored import Comparison, judged
from agent.shipping import exported, folder, trust
from agent.shipping.fitting import fit_into
from agent.shipping.rehearse import rehearse
from agent.shipping.trained import Trained
from agent.workspace.history import pinned_code
from frozen.data import kept
from frozen.data.dataset import Dataset
from frozen.data.freeze import freeze
from frozen.data.presets import resolve
from frozen.data.rows import read_labelled
from frozen.data.spec import Spec
from frozen.errors import AssayError
from frozen.files import sha256_text, write_atomic
from frozen.guard import pins
from frozen.guard.jobs import check_machine
from frozen.judge import submission
from frozen.judge.portfolio import Blend
from frozen.paths import CODE
from frozen.serving import bundle, known

GAP_REQUESTS, TIMED_REQUESTS = 600, 50


def export(model: Trained, out: Path, refit: bool, single: bool, begin: Callable[[str], None]) -> Card:
    """The folder appears whole or not at all, and replaces only an earlier export."""
    if out.exists() and not (out / bundle.FILE).exists() and (out.is_file() or any(out.iterdir())):
        raise AssayError(f"{out} exists and is not an export, so it would be lost: choose a new folder")
    suspects = suspects_of(model.final, model.manifest)
    model = trust.cleared(model)
    blend = _blend(model, single)
    for name in blend.members:
        check_machine(model.candidate(name), model.runner)

    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch,
        pinned_code(model.home, model.pins, model.commit) as code,
    ):
        job = _Export(model, blend, Path(scratch), code, begin)
        found = job.build(refit, trusted=suspects)
        write_atomic(Path(scratch, "export", card.FILE), card.write(found).encode())
        shutil.rmtree(out, ignore_errors=True)
        Path(scratch, "export").rename(out)
        if model.ledger:
            exported.remember(model, blend, job.fits, job.refitted_until)
    return found


class _Export:
    def __init__(
        self, model: Trained, blend: Blend, scratch: Path, code: Path, begin: Callable[[str], None]
    ) -> None:
        self._model, self._blend, self._scratch, self._code, self._begin = model, blend, scratch, code, begin
        self._members = [model.candidate(name) for name in blend.members]
        self.fits = scratch / "fits"
        self.refitted_until: date | None = None

    def build(self, refit: bool, trusted: list[str]) -> Card:
        model, out = self._model, self._scratch / "export"
        self._begin("Reading the log")
        try:
            log, unmeasured = self._freeze(), ""
        except (AssayError, OSError) as error:
            if refit or not (model.folder / known.FOLDER).exists():
                raise AssayError(f"this export needs the log: {error}") from None
            log, unmeasured = None, "the log could not be read"

        fits, rows = self._fits(log, refit)
        described = folder.write(out, model, self._blend, fits, CODE if refit else self._code)
        is_single = len(self._blend.members) < len(model.portfolio.members)
        serving = None
        try:
            serving = self._measure(out, *log, is_submitted=not (refit or is_single)) if log else None
        except AssayError as error:
            unmeasured = str(error)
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
            decimal_comma=described.spec.decimal == ",",
            unmeasured=unmeasured,
        )

    def _freeze(self) -> tuple[Spec, Dataset]:
        """The run's own windows if they are still in the log, and else today's."""
        spec, place = self._model.spec, self._scratch / "frozen"
        try:
            freeze(spec, place)
        except (AssayError, OSError):
            today = resolve(self._model.dataset, self._model.home)
            spec = kept.over_files_of(spec, today, today.split)
            freeze(spec, place)
        return spec, Dataset(place)

    def _fits(self, log: tuple[Spec, Dataset] | None, refit: bool) -> tuple[Path, int]:
        """The folder with the fitted members, and the number of rows that they learnt from."""
        model, fits = self._model, self.fits
        rows = model.manifest.windows["test"].history_rows
        if log is None or (not refit and (model.folder / known.FOLDER).exists()):
            return model.folder, rows

        spec, data = log
        if refit:
            self._begin("Fitting on every labelled row")
            history, sides, self.refitted_until = read_labelled(self._for_refit(spec), data.manifest)
            fit_into(fits, self._members, history, sides, data.schema, model.runner)
            return fits, len(history)

        shutil.copytree(model.folder / "models", fits / "models")  # Assay 0.1.0 kept only these
        known.save(data.history("test"), data.sides(), data.schema, fits / known.FOLDER)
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

    def _measure(self, out: Path, spec: Spec, data: Dataset, is_submitted: bool) -> Serving:
        model = self._model
        self._begin("Scoring the test rows from the folder")
        on_test = rehearse(out, spec, data, "test", TIMED_REQUESTS)
        file, difference = model.folder / "submission.csv", None
        if is_submitted and file.exists() and data.manifest.test_key == model.manifest.test_key:
            difference = float(np.abs(on_test.whole - submission.read(file, data, "test")).max())

        # The exported members have learnt from validation, so the gap is measured on ones that have not.
        self._begin("Measuring one request at a time, on validation")
        fits, twin = self._scratch / "valid", self._scratch / "twin"
        fit_into(fits, self._members, data.history("valid"), data.sides(), data.schema, model.runner)
        folder.write(twin, model, self._blend, fits)
        on_valid = rehearse(twin, spec, data, "valid", GAP_REQUESTS)
        gaps = {name: Comparison(**gap.model_dump()) for name, gap in on_valid.gaps(data, "valid").items()}
        return Serving(
            milliseconds=on_test.milliseconds,
            list_rows=on_test.served.sum() / on_test.requests,
            requests=on_valid.requests,
            alone=gaps["alone"],
            with_recent=gaps["with_recent"],
            difference=difference,
        )

    def _about(self, name: str) -> str:
        experiments = self._model.ledger.experiments if self._model.ledger else []
        return next((each.notes.hypothesis for each in experiments if each.candidate == name), "")

    def _to_review(self) -> list[Block]:
        """Every block that is not the library's."""
        shipped = pins.read(self._code)["shipped"]
        by_model = self._model.ledger.model_written if self._model.ledger else set()
        digests = {
            (member.hash, name): sha256_text(text)
            for member in self._members
            for name, text in member.blocks.items()
        }
        return [
            Block(f"candidates/{member}/{name}.py", by_model=digest in by_model)
            for (member, name), digest in digests.items()
            if digest not in shipped
        ]


def _blend(model: Trained, single: bool) -> Blend:
    members = model.portfolio.members
    if single:
        best = max(members, key=lambda name: members[name].alone or 0)
        members = {best: members[best].model_copy(update={"weight": 1})}
    return Blend.model_validate(
        model.portfolio.model_dump() | {"members": {k: v.model_dump() for k, v in members.items()}}
    )
