"""The record of a run's last export, so that a later run is compared with what was shipped."""

import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ValidationError

from agent.shipping.trained import Trained
from frozen import scratch
from frozen.errors import AssayError
from frozen.files import write_json
from frozen.git import head
from frozen.guard import pins
from frozen.records.moment import Moment
from frozen.records.portfolio import Blend

FOLDER = "exported"
FILE = "exported.json"


class Refit(BaseModel):
    history_end: Moment
    """The first day or moment after the rows that it learnt from."""
    pins: str
    commit: str


class Exported(BaseModel):
    blend: Blend
    refit: Refit | None
    """Set after `--refit`. The fitted members then lie beside this record."""


def remember(model: Trained, blend: Blend, fits: Path, refitted_until: date | None) -> None:
    """Replace the run's record of its export. `fits` is read only for a model that was fitted again."""
    refit = None
    with scratch.replacing(model.folder / FOLDER) as folder:
        if refitted_until:
            shutil.copytree(fits, folder)
            refit = Refit(history_end=refitted_until, pins=pins.digest(), commit=head(model.home))
        write_json(folder / FILE, Exported(blend=blend, refit=refit))


def exists(run: Path) -> bool:
    return (run / FOLDER / FILE).exists()


def recall(model: Trained) -> tuple[Trained, date]:
    """Return the model as it was last exported, or else as it was tested, and where its history ended."""
    file, history_end = model.folder / FOLDER / FILE, model.manifest.windows["test"].history_end
    if not file.exists():
        return model, history_end
    try:
        record = Exported.model_validate_json(file.read_bytes())
    except ValidationError:
        raise AssayError(f"runs/{model.name}/{FOLDER}/{FILE} is damaged") from None

    portfolio = model.portfolio.model_copy(update=dict(record.blend))
    model, refit = replace(model, portfolio=portfolio), record.refit
    if refit is None:
        return model, history_end
    return replace(model, folder=file.parent, pins=refit.pins, commit=refit.commit), refit.history_end
