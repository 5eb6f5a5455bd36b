"""Bring a workspace's code up to the installed Assay.

What the workspace had before is read from its HEAD, and the commit comes last. So an upgrade that is
killed halfway finds the same work to do when it is run again.
"""

import json
import re
import shutil
from configparser import ConfigParser
from pathlib import Path

from packaging.version import Version

from agent import workspace
from agent.replay.carry_over import carry_over
from agent.workspace import release
from agent.workspace.furnishing import furnish
from agent.workspace.release import LIBRARY, ReleaseManifest
from assay.merge import merge, merge_library
from assay.trees import UNFINISHED_UPGRADE
from frozen.errors import AssayError
from frozen.files import dump_json, sha256_file, write_atomic
from frozen.git import ensure_identity, git, git_bytes, head
from frozen.guard import pins
from frozen.paths import CODE

FIRST_RELEASE = Path(__file__).parent / "releases" / f"{release.FIRST_VERSION}.json"
DVC_CONFIG, DVC_IGNORE = ".dvc/config", ".dvcignore"

Changes = dict[str, bytes | None]
"""Each file's new content, or None to remove it."""


def upgrade(home: Path) -> str | None:
    """Upgrade the workspace, and return the commit, or None if it was up to date."""
    if home == CODE:
        raise AssayError("this workspace is the installed Assay itself, so git updates it: `git pull`")
    head(home)  # raises unless the workspace has a commit

    with workspace.lock(home):
        given, new = _recorded_release(home), release.describe(CODE)
        current = max(given.version, release.version_of(home), key=Version)
        if Version(current) > Version(new.version):
            raise AssayError(
                f"this workspace has Assay {current}, which is newer than the installed {new.version}"
            )

        marker, commit = home / UNFINISHED_UPGRADE, None
        if given != new:
            changes = _plan(home, given, new)
            marker.touch()
            _apply(home, changes)
            workspace.protect_line_ends(home)
            settings = _keep_dvc_offline(home) + _let_dvc_see_runs(home) + furnish(home)
            message = f"Upgrade Assay from {given.version} to {new.version}"
            commit = _commit(home, [*changes, workspace.ATTRIBUTES, *settings], message)
        carry_over(home)
        marker.unlink(missing_ok=True)
    return commit


def _recorded_release(home: Path) -> ReleaseManifest:
    """Return what Assay last put in this workspace. 0.1.0 kept no record, so the package holds one."""
    recorded = git_bytes(home, "cat-file", "blob", f"HEAD:{release.FILE}", check=False)
    return ReleaseManifest.model_validate_json(recorded or FIRST_RELEASE.read_bytes())


def _plan(home: Path, given: ReleaseManifest, new: ReleaseManifest) -> Changes:
    """Return the changes to make, or raise if an edit of the user's is in the way. Nothing is written."""
    names = given.files.keys() | new.files.keys()
    present = {name: sha256_file(home / name) for name in names if (home / name).is_file()}
    files = merge(given.files, present, new.files)

    conflicts = sorted(set(files.conflicts) - {LIBRARY, pins.MANIFEST})
    if conflicts:
        raise AssayError(
            f"you edited {', '.join(conflicts)}, which this upgrade must replace. Nothing was changed. "
            "Keep a copy of your edit, put back what Assay gave you (`git log -p FILE` shows it), and "
            "upgrade again"
        )

    changes: Changes = {
        name: (CODE / name).read_bytes() if name in new.files else None for name in files.taken
    }
    if LIBRARY in files.conflicts:
        changes[LIBRARY] = merge_library(home, CODE, given, new)
    changes[pins.MANIFEST] = _merged_pins(home, files.taken)
    changes[release.FILE] = dump_json(new)
    return changes


def _merged_pins(home: Path, taken: list[str]) -> bytes:
    """Return the new pins.json. It keeps the user's own pins, and the blocks that were shipped before."""
    before: pins.Pins = json.loads(git_bytes(home, "cat-file", "blob", f"HEAD:{pins.MANIFEST}"))
    installed = pins.read(CODE)

    files = {name: sha for name, sha in before["files"].items() if name not in taken}
    files |= {name: sha for name, sha in installed["files"].items() if name in taken}
    shipped = sorted({*before["shipped"], *installed["shipped"]})
    merged = pins.Pins(files=dict(sorted(files.items())), shipped=shipped)

    if pins.read(home) not in (before, merged):
        raise AssayError(
            f"{pins.MANIFEST} has changes that are not committed, so nothing was changed. Commit them with "
            "the code that they pin: your runs will need to find both in git"
        )
    return dump_json(merged)


def _apply(home: Path, changes: Changes) -> None:
    for name, content in changes.items():
        path = home / name
        if content is None:
            path.unlink(missing_ok=True)
            continue
        # The name is fixed, so that a second attempt leaves no trace of a first.
        partial = path.with_name(f".{path.name}.partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)

    for folder in release.FOLDERS:
        for path in sorted((home / folder).rglob("*"), reverse=True):
            if path.name == "__pycache__":
                shutil.rmtree(path)
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()


def _let_dvc_see_runs(home: Path) -> list[str]:
    """Replace the line that hid runs/ from DVC. Return the file's name if it has no edit of the user's."""
    file = home / DVC_IGNORE
    before = file.read_text("utf-8") if file.exists() else ""
    ours = [line for line in (CODE / DVC_IGNORE).read_text("utf-8").splitlines() if line.startswith("/runs/")]

    def replaced(text: str) -> str:
        return re.sub(r"(?m)^/runs/$", "\n".join(ours), text)

    write_atomic(file, replaced(before).encode())
    committed = git_bytes(home, "cat-file", "blob", f"HEAD:{DVC_IGNORE}", check=False).decode()
    return [DVC_IGNORE] if replaced(before) == replaced(committed) else []


def _keep_dvc_offline(home: Path) -> list[str]:
    """Stop DVC from sending experiments, and with them the frozen log, after a Studio login.

    Return the file's name if it may be committed, which it may not if it holds edits of the user's.
    """
    file = home / DVC_CONFIG
    committed = git_bytes(home, "cat-file", "blob", f"HEAD:{DVC_CONFIG}", check=False).decode()
    settings = _with_offline_settings(file.read_text("utf-8") if file.exists() else "")
    write_atomic(file, settings.encode())
    return [DVC_CONFIG] if settings == _with_offline_settings(committed) else []


def _with_offline_settings(config: str) -> str:
    """Return DVC's settings with ours added. One that the user has set stays."""
    present = ConfigParser(interpolation=None, strict=False)
    present.read_string(config)
    config = "".join(f"{line}\n" for line in config.splitlines())
    for section, key, value in (("studio", "offline", "true"), ("exp", "auto_push", "false")):
        if not present.has_section(section):
            config += f"[{section}]\n"
        if not present.has_option(section, key):
            config = re.sub(rf"(?m)^\s*\[{section}\].*\n", rf"\g<0>    {key} = {value}\n", config)
    return config


def _commit(home: Path, names: list[str], message: str) -> str:
    """Commit only these files, whatever else the user has staged, and return the commit."""
    tracked = set(git(home, "ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0"))
    known = [name for name in names if name in tracked or (home / name).exists()]
    ensure_identity(home)
    git(home, "update-index", "--add", "--remove", "--", *known)
    git(home, "commit", "--quiet", "--only", "--message", message, "--", *known)
    return head(home)
