"""Download, simulate or locate the log, and fingerprint its files. It runs in every experiment."""

import os
from pathlib import Path

from frozen import dvc_files, paths, privacy, stage
from frozen.data.presets.presets import resolve
from frozen.data.presets.pulled import frozen_source
from frozen.data.spec.fingerprint import fingerprint
from frozen.errors import MissingLog
from frozen.files import dump_json, read_lines, write_atomic, write_json
from frozen.params import Params, load_params
from frozen.runner.jail import check_hidden


def main(params: Params) -> None:
    # A run keeps to the copy that it froze, whatever becomes of the log or the spec meanwhile.
    kept = os.environ.get(paths.KEPT_SOURCE)
    if kept:
        write_atomic(paths.SOURCE, Path(kept).read_bytes())
    else:
        write_atomic(paths.SOURCE, fetch(params.dataset))

    # Reasons to run a candidate again that DVC cannot see: an earlier timeout or memory kill, a param that
    # changed only in type, as from 10.0 to 10, and a name that has passed to another experiment.
    retries = len(read_lines(paths.home() / paths.RETRY_LOG))
    hashes = [params.judge.control, params.judge.champion, *params.ensemble.members]
    written = load_params()
    names = [written.judge.control, written.judge.champion, *written.ensemble.members]
    named = {name: found for name, found in zip(names, hashes, strict=True) if name != found}
    write_json(
        paths.ATTEMPT, {"retries": retries, "model": params.model} | ({"named": named} if named else {})
    )


def fetch(dataset: str) -> bytes:
    try:
        spec = resolve(dataset, paths.home())
    except MissingLog:
        source = frozen_source(dataset, paths.home())
        if source is None:
            raise
        print("Notice: the raw log is not here, so the pipeline goes on from the copy that was frozen.")
        return source.read_bytes()
    keep_private(spec.files())
    return dump_json(fingerprint(spec))


def keep_private(files: list[Path]) -> None:
    """Neither blocks nor other people may get to the log through what the pipeline makes of it."""
    for file in files:
        check_hidden(file)
    privacy.protect(paths.home(), files)
    privacy.protect_cache(dvc_files.cache_of(Path()), paths.home(), files)


if __name__ == "__main__":
    stage.run(main)
