"""A log that is here only as it was frozen, as in a clone after `dvc pull`."""

import json
from pathlib import Path
from typing import Any

from frozen import paths
from frozen.data.presets.presets import spec_file
from frozen.data.spec.spec import Spec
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


def _without_files(spec: dict[str, Any]) -> dict[str, Any]:
    sides = {name: side | {"file": None} for name in ("users", "items") if (side := spec.get(name))}
    return spec | sides | dict.fromkeys(("log", "random_log", "partitions"))
