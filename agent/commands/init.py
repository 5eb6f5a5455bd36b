from pathlib import Path
from typing import Annotated

import typer

from agent import workspace


def init(
    folder: Annotated[Path, typer.Argument(help="Where to make it.")],
    log: Annotated[Path | None, typer.Option(help="Your impressions: CSV, TSV or Parquet.")] = None,
) -> None:
    """Make a workspace. With --log, also draft a dataset spec for you to check."""
    workspace.create(folder, log)
    draft = f" Check {folder / 'dataset.yaml'}: it lists your choices." if log else ""
    print(f"Made a workspace in {folder}.{draft}")
    print("Then go there and type: assay run")
