"""Making a finished run ready for `git add` and `dvc push`: small records for git, rows and models for DVC.

The lab has put those files in DVC's cache already, so this only writes the pointers to them.
"""

import hashlib
from pathlib import Path
from typing import Any

from agent.record.ledger import Ledger
from agent.research import frozen_copy
from agent.research.dvc_lab import DvcLab
from agent.workspace.furnishing import RUNS_RULES
from frozen import dvc_files, paths, privacy
from frozen.files import dump_yaml, read_yaml, write_atomic

POINTERS = "files.dvc"
RECORDS = ("ledger.jsonl", "final.json", "insights.json", "transcript.jsonl", "report.html", "dataset.yaml")
"""None of these holds a row, an id or one person's value."""


def prepare(home: Path, ledger: Ledger, lab: DvcLab) -> None:
    """Do nothing for a run that may quote the log, or in a workspace that keeps its runs out of git."""
    if ledger.has_shared_values or not (home / RUNS_RULES).exists():
        return

    results = dvc_files.listing(lab.cache, dvc_files.locked(lab.folder, "finalize")[paths.FINAL])
    of_rows = {name: md5 for name, md5 in results.items() if name not in RECORDS}
    _open_to_git(ledger.folder, of_rows, [*RECORDS, "candidates/", "candidates/**"])

    copy = frozen_copy.find(home, ledger.start)
    if copy and not (copy / POINTERS).exists():
        hashes = dvc_files.locked(lab.folder, "freeze")
        _open_to_git(copy, {each.name: hashes[each] for each in (paths.SOURCE, paths.DATASET)}, [])


def cache_files(home: Path, run: Path, cache: Path) -> None:
    """Put a copied run folder's rows and models in DVC's cache, or the next checkout would delete them."""
    pointers = run / POINTERS
    outs = read_yaml(pointers)["outs"] if pointers.exists() else []
    uncached = (run / out["path"] for out in outs if not dvc_files.cached(cache, out["md5"]).exists())
    for file in filter(Path.is_file, uncached):
        privacy.protect_cache(cache, home, [file])
        content = file.read_bytes()
        md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()
        write_atomic(dvc_files.cached(cache, md5), content)


def _open_to_git(folder: Path, for_dvc: dict[str, str], for_git: list[str]) -> None:
    outs: list[dict[str, Any]] = [{"path": path, "hash": "md5", "md5": md5} for path, md5 in for_dvc.items()]
    write_atomic(folder / POINTERS, dump_yaml({"outs": outs}).encode())
    kept = "".join(f"!/{name}\n" for name in (".gitignore", POINTERS, *for_git))
    write_atomic(folder / ".gitignore", f"/*\n{kept}".encode())
