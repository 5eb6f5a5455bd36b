"""Type the log, order it by time, cut the windows and set the test labels apart."""

import os
import shutil
from pathlib import Path

from frozen import paths, stage
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import resolve
from frozen.data.spec.fingerprint import fingerprint
from frozen.errors import AssayError, MissingLog
from frozen.files import dump_json
from frozen.params import Params


def main(params: Params) -> None:
    kept = os.environ.get(paths.KEPT_SOURCE)
    if kept and copy_from_beside(Path(kept)):
        return
    try:
        spec = resolve(params.dataset, paths.home())
    except MissingLog:
        copies = paths.home().glob(f"{paths.FROZEN_COPIES}/*/{paths.SOURCE.name}")
        if any(each.read_bytes() == paths.SOURCE.read_bytes() and copy_from_beside(each) for each in copies):
            return
        raise

    manifest = freeze(spec, paths.DATASET)
    if dump_json(fingerprint(spec)) != paths.SOURCE.read_bytes():
        raise AssayError(
            "The log or its spec changed while it was being frozen. Run again once it is complete."
        )
    for notice in manifest.notices:
        print(f"Notice: {notice}")


def copy_from_beside(source: Path) -> bool:
    """Take the dataset that lies beside a copy of source.json, and return whether there is one."""
    dataset = source.with_name(paths.DATASET.name)
    if dataset.exists():
        shutil.copytree(dataset, paths.DATASET, dirs_exist_ok=True)
    return dataset.exists()


if __name__ == "__main__":
    stage.run(main)
