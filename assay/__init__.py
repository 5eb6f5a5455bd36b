"""Assay's Python API, and the `assay` command.

Inside a workspace the command runs that workspace's code, whatever version is installed.
"""

import sys

from assay.api import Model, Results, Sample, compare, inspect, load, results, rows, run, sample
from assay.commands import AssayError
from assay.trees import UNFINISHED_UPGRADE, installed_tree, workspace_tree

__all__ = [
    "AssayError",
    "Model",
    "Results",
    "Sample",
    "compare",
    "inspect",
    "load",
    "results",
    "rows",
    "run",
    "sample",
]


def main() -> None:
    first_word = sys.argv[1] if len(sys.argv) > 1 else ""
    if first_word in ("upgrade", "--version"):
        sys.path.insert(0, str(installed_tree()))
        from assay import cli

        cli.main()
        return

    workspace = None if first_word == "init" else workspace_tree()
    if workspace and (workspace / UNFINISHED_UPGRADE).exists():
        print("assay: an upgrade of this workspace was cut short. Run `assay upgrade` again", file=sys.stderr)
        sys.exit(2)

    sys.path.insert(0, str(workspace or installed_tree()))
    from agent.cli import main

    main()
