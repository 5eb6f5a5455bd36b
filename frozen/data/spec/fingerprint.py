"""The hashes of a log's files, by which DVC knows when to freeze it again."""

import json
from typing import Any

from frozen import paths
from frozen.data.spec.spec import Spec
from frozen.files import sha256_file, write_json


def fingerprint(spec: Spec) -> dict[str, Any]:
    """Return the spec and its files' hashes. A file is hashed again only once it has been touched."""
    cache = paths.home() / paths.HASH_CACHE
    known = json.loads(cache.read_bytes()) if cache.exists() else {}
    keys = {f"{file}:{file.stat().st_size}:{file.stat().st_ctime_ns}": file for file in spec.files()}
    hashes = {key: known.get(key) or sha256_file(file) for key, file in keys.items()}
    write_json(cache, hashes)
    return {"spec": spec.portable(), "sha256": list(hashes.values())}
