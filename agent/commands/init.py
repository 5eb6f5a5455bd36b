from pathlib import Path
from typing import Annotated

import typer

from agent import workspace


def init(
    folder: Annotated[Path, typer.Argument(help="Where to make it.")],
    log: Annotated[
        Path | None,
        typer.Option(help="Your impressions: CSV, TSV, JSON lines or Parquet, or a folder of them."),
    ] = None,
    encoding: Annotated[str, typer.Option(help="The log's encoding, such as cp1252.")] = "utf-8",
) -> None:
    """Make a workspace. With --log, also draft a dataset spec for you to check."""
    notices = workspace.create(folder, log, encoding)
    if not log:
        print(f"Made a workspace in {folder}.\nThen go there and type: assay run")
        return

    print(f"Made a workspace in {folder}. Check {folder / 'dataset.yaml'}: it lists your choices.")
    for notice in notices:
        print(f"Notice: {notice}")
    print("Then go there. `assay inspect` shows what Assay understood, and `assay run` trains.")
