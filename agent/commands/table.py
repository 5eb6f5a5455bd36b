from typing import Annotated, Literal

import typer

from agent import workspace


def table(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Default: the latest run.", show_default=False)
    ] = None,
    form: Annotated[Literal["md", "csv", "latex"], typer.Option("--format")] = "md",
) -> None:
    """Print test figures for a paper: each rival, each `--with` experiment and the portfolio."""
    from agent.present import paper
    from agent.record.ledger import open_run

    home = workspace.enter()
    print(paper.write([open_run(home, name) for name in runs] if runs else [open_run(home, None)], form))
