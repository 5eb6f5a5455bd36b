"""Download, simulate or locate the log, and fingerprint its files. It runs in every experiment."""

import json
from pathlib import Path

from frozen import paths, stage
from frozen.data.presets import resolve
from frozen.files import read_lines, sha256_file, write_json
from frozen.params import Params
from frozen.runner.jail import check_hidden


def main(params: Params) -> None:
    spec = resolve(params.dataset, paths.home())
    for file in spec.files():
        check_hidden(file)
    write_json(paths.SOURCE, {"spec": spec.portable(), "sha256": fingerprint(spec.files())})

    # Two reasons to run a candidate again that DVC cannot see: an earlier timeout or memory kill, and a
    # param that changed only in type, as from 10.0 to 10.
    retries = len(read_lines(paths.home() / paths.RETRY_LOG))
    write_json(paths.ATTEMPT, {"retries": retries, "model": params.model})


def fingerprint(files: list[Path]) -> list[str]:
    """A log can be tens of gigabytes, so a file is hashed again only once it has been touched."""
    cache = paths.home() / paths.HASH_CACHE
    known = json.loads(cache.read_bytes()) if cache.exists() else {}
    keys = {f"{file}:{file.stat().st_size}:{file.stat().st_ctime_ns}": file for file in files}
    hashes = {key: known.get(key) or sha256_file(file) for key, file in keys.items()}
    write_json(cache, hashes)
    return list(hashes.values())


if __name__ == "__main__":
    stage.run(main)
