"""A workspace: git, DVC and the four folders."""

import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from agent.workspace import release
from agent.workspace.git import ensure_identity, git
from frozen.errors import AssayError
from frozen.files import write_json
from frozen.paths import CODE

SETTINGS = (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore")
PINNED = ("frozen", "stages", "dvc.yaml")
PIPELINE = (*PINNED, "blocks", "params.yaml", *SETTINGS)


def find() -> Path:
    """The workspace that the current folder is in. Its code is what is running."""
    if not Path.cwd().is_relative_to(CODE):
        raise AssayError("this folder is not in a workspace. Make one with `assay init DIR`, and go there")
    return CODE


def lock(home: Path) -> AbstractContextManager[object]:
    """The system releases it when its holder dies, however that happens."""
    try:
        return FileLock(home / ".assay/run.lock").acquire(timeout=0)
    except Timeout:
        raise AssayError("another run is live in this workspace: wait for it, or stop it") from None


def create(folder: Path, log: Path | None = None) -> None:
    for name in (*PIPELINE, "agent", "dataset.yaml", ".git"):
        if (folder / name).exists():
            raise AssayError(
                f"{folder} already has {name!r}, which init would overwrite: choose a new folder"
            )
    if log and not log.exists():
        raise AssayError(f"there is no log at {log}")

    folder.mkdir(parents=True, exist_ok=True)
    if log:
        from agent.workspace.draft import draft_spec

        draft_spec(log.resolve(), folder.resolve() / "dataset.yaml")

    copy(CODE, folder, (*PIPELINE, "agent"))
    write_json(folder / release.FILE, release.describe(CODE))
    if log:
        params = (folder / "params.yaml").read_text().replace("dataset: simulated", "dataset: dataset.yaml")
        (folder / "params.yaml").write_text(params)

    git(folder, "init", "--quiet")
    ensure_identity(folder)
    git(folder, "add", *PIPELINE, "agent", *(["dataset.yaml"] if log else []))
    git(folder, "commit", "--quiet", "--no-gpg-sign", "--message", "Start an Assay workspace")


def copy(source: Path, target: Path, names: Iterable[str]) -> None:
    for name in names:
        if (source / name).is_dir():
            shutil.rmtree(target / name, ignore_errors=True)
            shutil.copytree(source / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, target / name)
