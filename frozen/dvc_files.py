"""What DVC has recorded of the pipeline's outputs, read from its lock and its cache with no call to DVC."""

import json
from pathlib import Path

from frozen.files import read_yaml


def cache_of(repository: Path) -> Path:
    from dvc.config import Config  # slow to import, and most stages need no cache

    return Path(Config(repository / ".dvc")["cache"].get("dir") or repository / ".dvc/cache")


def locked(repository: Path, stage: str) -> dict[Path, str]:
    """Return the MD5 of each of a stage's dependencies and outputs, as it last ran."""
    lock = repository / "dvc.lock"
    entry = read_yaml(lock)["stages"].get(stage, {}) if lock.exists() else {}
    return {Path(each["path"]): each["md5"] for kind in ("deps", "outs") for each in entry.get(kind, [])}


def cached(cache: Path, md5: str) -> Path:
    return cache / "files/md5" / md5[:2] / md5[2:]


def listing(cache: Path, md5: str) -> dict[str, str]:
    """Return the MD5 of each file of a cached folder."""
    return {each["relpath"]: each["md5"] for each in json.loads(cached(cache, md5).read_bytes())}
