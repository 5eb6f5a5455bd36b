"""The two copies of Assay's code: the installed one, and the workspace's."""

from pathlib import Path

UNFINISHED_UPGRADE = ".assay/upgrading"
"""While this file exists, a workspace's code is a mix of two versions."""


def installed_tree() -> Path:
    """Return the installed code's folder: an editable install's checkout, or else the wheel's template."""
    package = Path(__file__).resolve().parent
    return package.parent if _has_code(package.parent) else package / "template"


def workspace_tree(inside: Path | None = None) -> Path | None:
    """Return the workspace that a folder is in, if any. By default that is the current folder."""
    start = inside or Path.cwd()
    return next((folder for folder in (start, *start.parents) if _has_code(folder)), None)


def _has_code(folder: Path) -> bool:
    return (folder / "frozen/guard").is_dir() and (folder / "agent").is_dir()
