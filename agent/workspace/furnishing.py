"""What a workspace needs to be a repository that a colleague can clone and a CI job can verify."""

import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from frozen.files import write_atomic

TEMPLATES = Path(__file__).parent / "templates"
RUNS_RULES = "runs/.gitignore"
FILES = {
    "README.md": "README.md",
    "ci/verify": "verify.sh",
    ".github/workflows/verify.yml": "workflow.yml",
    RUNS_RULES: "runs.gitignore",
}
REQUIREMENTS = "requirements.txt"
FOR_A_GPU = ("nvidia-", "cuda-", "triton")
"""What PyPI's torch brings by itself, and its CPU build does not need."""


def furnish(folder: Path) -> list[str]:
    """Write each file that the folder lacks, and return the names of those that were written."""
    missing = [name for name in (*FILES, REQUIREMENTS) if not (folder / name).exists()]
    for name in missing:
        content = requirements().encode() if name == REQUIREMENTS else (TEMPLATES / FILES[name]).read_bytes()
        write_atomic(folder / name, content.replace(b"PYTHON_VERSION", b"%d.%d" % sys.version_info[:2]))
        if content.startswith(b"#!"):
            mode = (folder / name).stat().st_mode
            (folder / name).chmod(mode | (mode & 0o444) >> 2)
    return missing


def requirements() -> str:
    """Return the installed version of all that Assay needs, and of DVC's installed plugins for remotes."""
    plugins = {canonicalize_name(each.name) for each in metadata.distributions()}
    waiting = [
        Requirement(name) for name in ("assay", *(name for name in plugins if name.startswith("dvc-")))
    ]
    versions, seen = {}, set()
    while waiting:
        wanted = waiting.pop()
        name, extras = canonicalize_name(wanted.name), frozenset(wanted.extras)
        if (name, extras) in seen or name.startswith(FOR_A_GPU):
            continue
        seen.add((name, extras))
        versions[name] = metadata.version(name).partition("+")[0]
        for needed in map(Requirement, metadata.requires(name) or []):
            if not needed.marker or any(needed.marker.evaluate({"extra": each}) for each in ("", *extras)):
                waiting.append(needed)

    pinned = "".join(f"{name}=={versions[name]}\n" for name in sorted(versions) if name != "assay")
    return f"# The versions that this workspace was made with. It has its own copy of Assay.\n{pinned}"
