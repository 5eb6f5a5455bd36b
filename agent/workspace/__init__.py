"""A workspace: git, DVC and the four folders."""

import os
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from agent.workspace import release
from agent.workspace.furnishing import furnish
from frozen import privacy, scratch
from frozen.errors import AssayError
from frozen.files import read_lines, write_atomic, write_json
from frozen.git import ensure_identity, git
from frozen.paths import CODE

SETTINGS = (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore")
PINNED = ("frozen", "stages", "dvc.yaml")
PIPELINE = (*PINNED, "blocks", "params.yaml", *SETTINGS)
ATTRIBUTES = ".gitattributes"
"""It keeps git from changing line ends, which would change the hashes of pinned files and blocks."""
SCRATCH_PLACES = (
    *(".assay", ".assay/lab*/.dvc/tmp/jobs", ".assay/lab*/out/frozen"),
    *("out/frozen", "data", "runs/*"),
)
"""Where temporary folders are made in a workspace."""
OUTPUT_FOLDERS = ".assay/output-folders"
"""A line for each folder that an output was written to, and so may hold a temporary one."""


def enter() -> Path:
    """Return the workspace that the current folder is in, whose code is what is running.

    Every command begins here, so this also keeps new files private and removes what a killed one left.
    """
    if not Path.cwd().is_relative_to(CODE):
        raise AssayError("this folder is not in a workspace. Make one with `assay init DIR`, and go there")
    privacy.follow(CODE)

    inside = [place for pattern in SCRATCH_PLACES for place in CODE.glob(pattern)]
    beside_outputs = [Path(os.fsdecode(line)) for line in read_lines(CODE / OUTPUT_FOLDERS)]
    for place in (None, *inside, *beside_outputs):
        scratch.sweep(place)
    return CODE


def lock(home: Path) -> AbstractContextManager[object]:
    """Take the workspace's run lock, which the system releases however its holder dies."""
    try:
        return FileLock(home / ".assay/run.lock").acquire(timeout=0)
    except Timeout:
        raise AssayError("another run is live in this workspace: wait for it, or stop it") from None


def create(folder: Path, log: Path | None = None, encoding: str = "utf-8") -> list[str]:
    """Make a workspace. Returns what the user should be told about the spec that it drafts."""
    for name in (*PIPELINE, "agent", "dataset.yaml", ".git"):
        if (folder / name).exists():
            raise AssayError(
                f"{folder} already has {name!r}, which init would overwrite: choose a new folder"
            )
    if log and not log.exists():
        raise AssayError(f"there is no log at {log}")

    notices = []
    if log:
        from agent.workspace.draft import draft_spec

        notices = draft_spec(log.absolute(), folder.resolve() / "dataset.yaml", encoding)

    copy(CODE, folder, (*PIPELINE, "agent"))
    protect_line_ends(folder)
    furnished = furnish(folder)
    write_json(folder / release.FILE, release.describe(CODE))
    if log:
        params = (folder / "params.yaml").read_text().replace("dataset: simulated", "dataset: dataset.yaml")
        (folder / "params.yaml").write_text(params)

    git(folder, "init", "--quiet")
    ensure_identity(folder)
    git(
        folder,
        "add",
        "--force",
        *PIPELINE,
        "agent",
        ATTRIBUTES,
        *furnished,
        *(["dataset.yaml"] if log else []),
    )
    git(folder, "commit", "--quiet", "--message", "Start an Assay workspace")
    return notices


def protect_line_ends(folder: Path) -> None:
    """Add Assay's rules to the folder's .gitattributes, unless they are there."""
    file = folder / ATTRIBUTES
    lines = file.read_text("utf-8").splitlines() if file.exists() else []
    missing = [rule for rule in (CODE / ATTRIBUTES).read_text("utf-8").splitlines() if rule not in lines]
    write_atomic(file, "".join(f"{line}\n" for line in missing + lines).encode())


def copy(source: Path, target: Path, names: Iterable[str]) -> None:
    for name in names:
        if (source / name).is_dir():
            shutil.rmtree(target / name, ignore_errors=True)
            shutil.copytree(source / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, target / name)
