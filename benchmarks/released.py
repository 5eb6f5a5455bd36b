"""Workspaces of today's code and of Assay 0.2.0, so that both are timed on one machine."""

import atexit
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.meter import Cost, meter
from frozen.data.presets.presets import SIMULATED, resolve
from frozen.files import dump_yaml, read_yaml
from frozen.git import git_bytes
from frozen.paths import CODE

COMMIT = "44518b6"
ASSAY = ("-c", "import assay; assay.main()")


@cache
def scratch() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="assay-bench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def release() -> Path:
    """Return a folder with the code of 0.2.0, from this repository's history."""
    with tarfile.open(fileobj=io.BytesIO(git_bytes(CODE, "archive", COMMIT))) as archive:
        archive.extractall(scratch() / "release", filter="data")
    return scratch() / "release"


def workspace(code: Path, dataset: str, **params: Any) -> Path:
    home = Path(tempfile.mkdtemp(dir=scratch()))
    subprocess.run([sys.executable, *ASSAY, "init", home], cwd=code, check=True, stdout=subprocess.DEVNULL)
    (home / "params.yaml").write_text(
        dump_yaml(read_yaml(home / "params.yaml") | {"dataset": dataset} | params)
    )
    link_simulated(home, dataset)
    return home


def link_simulated(home: Path, dataset: str) -> None:
    """Lend the workspace a simulated preset, which is made once and is part of no figure."""
    if dataset in SIMULATED:
        resolve(dataset, CODE)
        (home / "data").symlink_to(CODE / "data")


def python(home: Path, *arguments: str | Path) -> Cost:
    command = [sys.executable, *arguments]
    return meter(lambda: subprocess.run(command, cwd=home, check=True, stdout=sys.stderr))


@cache
def default_run(code: Path, dataset: str) -> tuple[Path, Cost]:
    """Return a workspace after `assay run`, and the run's cost. Several benchmarks share it."""
    home = workspace(code, dataset)
    return home, python(home, *ASSAY, "run")
