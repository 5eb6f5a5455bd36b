import sys
from pathlib import Path
from typing import Annotated

import typer

from agent.commands.options import MODEL_HELP, open_workspace


def predict(
    rows: Annotated[Path, typer.Argument(help="Rows laid out like the log. Outcomes are not needed.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV to write, in the order of ROWS.")],
    name: Annotated[str | None, typer.Option(help=MODEL_HELP)] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column of ROWS to add. It may be repeated.")
    ] = None,
) -> None:
    """Score new rows with a run's final portfolio, without retraining.

    Scores order a list; they are not probabilities. An id that is spelt unlike the log's counts as unseen.
    """
    from agent.shipping.locate_model import find
    from agent.shipping.predict import predict
    from agent.shipping.trust import untrusted

    home, params = open_workspace()
    model = find(home, name, params.runner)
    scored = predict(model, rows, out, keep or [])
    suspected = [f"This model reads {name!r}, which may hold an outcome." for name in untrusted(model)]
    for notice in scored.notices + suspected:
        print(f"Warning: {notice}", file=sys.stderr)
    kind = "run" if model.ledger else "experiment"
    print(f"Scored {scored.rows:,} rows with the {kind} {model.name}: {out}")
    if model.portfolio.fusion == "rank":
        print("This portfolio fuses ranks, so each score depends on the other rows of its list.")
