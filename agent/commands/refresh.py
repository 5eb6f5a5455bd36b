from pathlib import Path
from typing import Annotated

import typer


def refresh(
    folder: Annotated[Path, typer.Argument(help="A folder that `assay export` wrote.")],
    rows: Annotated[Path, typer.Argument(help="A file or a folder of newer rows, laid out like the log.")],
    items: Annotated[Path | None, typer.Option(help="New or changed rows of the item table.")] = None,
    users: Annotated[Path | None, typer.Option(help="New or changed rows of the user table.")] = None,
) -> None:
    """Add newer rows to an exported folder, in place and with no training. This runs the folder's code."""
    from agent.shipping.refresh import refresh

    new, repeated, too_old = refresh(folder, rows, {"item": items, "user": users})
    print(f"Added {new:,} rows to {folder}. {repeated:,} were known, and {too_old:,} were too old to count.")
