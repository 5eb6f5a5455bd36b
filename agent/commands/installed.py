"""What the installed Assay answers, and not the workspace's copy.

The launcher sends these to assay/cli.py. They are here for `--help`, and for a launcher too old to do so.
"""

from typing import Annotated

import typer

from frozen.errors import AssayError
from frozen.version import VERSION


def upgrade() -> None:
    """Bring this workspace's code up to the installed Assay, in one git commit."""
    raise AssayError(
        f"this workspace has Assay {VERSION}, and the installed one is older. Install a newer one"
    )


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"assay {version('assay')}\nworkspace {VERSION}")
        raise typer.Exit


def options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Print the installed and workspace versions."),
    ] = False,
) -> None:
    pass
