from pathlib import Path
from typing import Annotated, Literal

import typer

from agent.commands.options import DatasetName, open_workspace


def rows(
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV or Parquet file to write.")],
    dataset: DatasetName = None,
    split: Annotated[
        Literal["train", "valid", "train-for-test", "test"],
        typer.Option(help="A window. `train` is validation's history, and `train-for-test` the test's."),
    ] = "valid",
) -> None:
    """Write rows for a model made elsewhere: a window's with no outcomes, or its history's with the label."""
    from agent.workspace.outputs import Output
    from frozen.data.freeze.window_rows import HISTORIES, label_header, write_rows
    from frozen.data.presets.presets import resolve

    home, params = open_workspace(dataset)
    spec = resolve(params.dataset, home)

    def has_rows_to_score(header: list[str]) -> bool:
        return header[:1] == ["row_id"] and {spec.user, spec.item} <= set(header[1:]) <= {
            *spec.shown(),
            label_header(spec),
        }

    with Output(home, out, params.dataset, reads=spec.table_paths()).table(has_rows_to_score) as file:
        count = write_rows(spec, split, file, for_outsiders=True)
    print(f"Wrote {count:,} rows to {out}.")
    if split in HISTORIES:
        print(
            f"Train on `{label_header(spec)}`, and score what `assay rows --split {HISTORIES[split]}` writes."
        )
        return
    print(f"Give `assay compare` a CSV with row_id, {spec.user}, {spec.item} and score.")
