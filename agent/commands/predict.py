from pathlib import Path
from typing import Annotated

import typer

from agent.commands.options import open_workspace


def predict(
    rows: Annotated[Path, typer.Argument(help="Rows laid out like the log. Outcomes are not needed.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV to write, in the order of ROWS.")],
    name: Annotated[str | None, typer.Option(help="The run. Default: the latest.")] = None,
) -> None:
    """Score new rows with a run's final portfolio, without retraining.

    Scores order a list; they are not probabilities. An id that is spelt unlike the log's counts as unseen.
    """
    from agent.record.ledger import open_run
    from agent.replay.predict import predict

    home, params = open_workspace()
    ledger = open_run(home, name)
    count = predict(home, ledger, rows, out, params.runner)
    print(f"Scored {count:,} rows with the run {ledger.start.name}: {out}")
    if ledger.portfolio and ledger.portfolio.fusion == "rank":
        print("This portfolio fuses ranks, so each score depends on the other rows of its list.")
