from pathlib import Path
from typing import Annotated

import typer

from agent.commands.options import DatasetName, Split, open_workspace


def rows(
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV or Parquet file to write.")],
    dataset: DatasetName = None,
    split: Split = "valid",
) -> None:
    """Write a window's rows, with row_id and no outcomes, for a model made elsewhere to score."""
    from agent.workspace.outputs import Output
    from frozen.data.freeze.window_rows import write_rows
    from frozen.data.presets.presets import resolve

    home, params = open_workspace(dataset)
    spec = resolve(params.dataset, home)

    def has_rows_to_score(header: list[str]) -> bool:
        return header[:1] == ["row_id"] and {spec.user, spec.item} <= set(header[1:]) <= set(spec.shown())

    with Output(home, out, params.dataset, reads=spec.tables()).table(has_rows_to_score) as file:
        count = write_rows(spec, split, file, for_outsiders=True)
    print(f"Wrote {count:,} rows to {out}.")
    print(f"Give `assay compare` a CSV with row_id, {spec.user}, {spec.item} and score.")
