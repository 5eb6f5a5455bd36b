"""A log that is here only as it was frozen, as in a clone after `dvc pull`."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from frozen import dvc_files, paths
from frozen.data.presets.presets import spec_file
from frozen.data.spec.spec import Spec, side_fields
from frozen.files import read_yaml


def frozen_source(dataset: str, home: Path) -> Path | None:
    """Return the source.json of a frozen log that this spec made. The dataset lies beside that file.

    The pipeline's own output comes first, since `dvc exp apply` puts an experiment's there.
    """
    file = spec_file(dataset, home)
    if file is None:
        return None
    rules = _without_files(Spec.model_validate(read_yaml(file)).model_dump(mode="json"))

    def fits(source: Path) -> bool:
        has_rows = source.is_file() and (source.with_name(paths.DATASET.name) / "manifest.json").exists()
        return has_rows and _without_files(json.loads(source.read_bytes())["spec"]) == rules

    if fits(paths.SOURCE):
        return paths.SOURCE
    copies = list(filter(fits, sorted(home.glob(f"{paths.FROZEN_COPIES}/*/{paths.SOURCE.name}"))))
    return copies[0] if len({copy.read_bytes() for copy in copies}) == 1 else None


def restore_dataset() -> bool:
    """Put in place the dataset that was made from out/source.json, and return whether one is here."""
    source = paths.SOURCE.read_bytes()
    copies = paths.home().glob(f"{paths.FROZEN_COPIES}/*/{paths.SOURCE.name}")
    if any(each.read_bytes() == source and copy_from_beside(each) for each in copies):
        return True

    locked, cache = dvc_files.locked(Path(), "freeze"), dvc_files.cache_of(Path())
    is_of_this_source = locked.get(paths.SOURCE) == hashlib.md5(source, usedforsecurity=False).hexdigest()
    if not (is_of_this_source and dvc_files.cached(cache, locked[paths.DATASET]).exists()):
        return False
    paths.DATASET.mkdir(exist_ok=True)
    for name, md5 in dvc_files.listing(cache, locked[paths.DATASET]).items():
        shutil.copyfile(dvc_files.cached(cache, md5), paths.DATASET / Path(name).name)
    return True


def copy_from_beside(source: Path) -> bool:
    """Take the dataset that lies beside a copy of source.json, and return whether there is one."""
    dataset = source.with_name(paths.DATASET.name)
    if dataset.exists():
        shutil.copytree(dataset, paths.DATASET, dirs_exist_ok=True)
    return dataset.exists()


def _without_files(spec: dict[str, Any]) -> dict[str, Any]:
    for side in side_fields(spec):
        side["file"] = None
    return {
        key: value for key, value in spec.items() if value and key not in ("log", "random_log", "partitions")
    }
