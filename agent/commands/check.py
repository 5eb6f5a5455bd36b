import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from agent.commands.options import open_workspace
from frozen import scratch
from frozen.errors import ERROR_PREFIX, AssayError


def check(
    submission: Annotated[
        Path, typer.Argument(help="A CSV with row_id, the user and item columns, and score.")
    ],
    dataset: Annotated[
        str | None, typer.Option(help="Default: that of the run folder that holds the file.")
    ] = None,
    split: Annotated[Literal["test", "valid"], typer.Option(help="The window that it is for.")] = "test",
) -> None:
    """Check a submission's header, rows, ids and scores. It is not scored."""
    from agent.record.ledger import Ledger
    from frozen.data.dataset.dataset import Dataset
    from frozen.data.freeze.freeze import freeze
    from frozen.data.presets.presets import resolve
    from frozen.finalize import submission as checks

    home, params = open_workspace(dataset)
    beside = Ledger(submission.parent)
    name = beside.start.dataset if beside.events and not dataset else params.dataset

    with scratch.folder("check") as folder:
        freeze(resolve(name, home), folder)
        try:
            rows = checks.check(submission, Dataset(folder), split)
        except AssayError as error:
            sys.exit(f"{ERROR_PREFIX}{error}")
    print(f"OK: {rows:,} rows")
