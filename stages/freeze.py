"""Type the log, order it by time, cut the windows and set the test labels apart."""

import os
from pathlib import Path

from frozen import paths, stage
from frozen.data.freeze.freeze import freeze
from frozen.data.presets import pulled
from frozen.data.presets.presets import resolve
from frozen.data.spec.fingerprint import fingerprint
from frozen.errors import AssayError, MissingLog
from frozen.files import dump_json
from frozen.params import Params


def main(params: Params) -> None:
    kept = os.environ.get(paths.KEPT_SOURCE)
    if kept and pulled.copy_from_beside(Path(kept)):
        return
    try:
        spec = resolve(params.dataset, paths.home())
    except MissingLog:
        if pulled.restore_dataset():
            return
        raise

    manifest = freeze(spec, paths.DATASET)
    if dump_json(fingerprint(spec)) != paths.SOURCE.read_bytes():
        raise AssayError(
            "The log or its spec changed while it was being frozen. Run again once it is complete."
        )
    for notice in manifest.notices:
        print(f"Notice: {notice}")


if __name__ == "__main__":
    stage.run(main)
