"""Download, simulate or locate the log, and fingerprint its files. It runs in every experiment."""

import os
from pathlib import Path

from frozen import paths, privacy, stage
from frozen.data.presets.presets import resolve
from frozen.data.spec.fingerprint import fingerprint
from frozen.files import read_lines, write_atomic, write_json
from frozen.params import Params
from frozen.runner.jail import check_hidden


def main(params: Params) -> None:
    # A run keeps to the copy that it froze, whatever becomes of the log or the spec meanwhile.
    kept = os.environ.get(paths.KEPT_SOURCE)
    if kept:
        write_atomic(paths.SOURCE, Path(kept).read_bytes())
    else:
        spec = resolve(params.dataset, paths.home())
        keep_private(spec.files())
        write_json(paths.SOURCE, fingerprint(spec))

    # Two reasons to run a candidate again that DVC cannot see: an earlier timeout or memory kill, and a
    # param that changed only in type, as from 10.0 to 10.
    retries = len(read_lines(paths.home() / paths.RETRY_LOG))
    write_json(paths.ATTEMPT, {"retries": retries, "model": params.model})


def keep_private(files: list[Path]) -> None:
    """Neither blocks nor other people may get to the log through what the pipeline makes of it."""
    for file in files:
        check_hidden(file)
    privacy.protect(paths.home(), files)

    from dvc.config import Config  # slow to import, and a run's experiments never come here

    cache = Config(".dvc")["cache"].get("dir") or ".dvc/cache"
    privacy.protect_cache(Path(cache), paths.home(), files)


if __name__ == "__main__":
    stage.run(main)
