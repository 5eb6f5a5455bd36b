from pathlib import Path
from typing import Annotated

import typer

from frozen.errors import AssayError


def example(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Write a simulated shop's log and side tables as CSV files, for the tutorial."""
    from frozen.data.presets.simulators import shop

    if folder.exists() and any(folder.iterdir()):
        raise AssayError(f"{folder} is not empty: choose a new folder")
    shop.write(folder, has_sessions=True)
    print(f"Wrote a simulated shop to {folder}: {', '.join(sorted(file.name for file in folder.iterdir()))}")
