from typing import Annotated, Literal

import typer

from agent.commands.options import DatasetName, open_workspace


def study(
    which: Annotated[
        Literal["choice", "leak", "lift", "loop", "null", "selection"],
        typer.Argument(help="docs/results.md describes each."),
    ],
    dataset: DatasetName = None,
    real_test: Annotated[
        bool, typer.Option("--real-test", help="Spend a look at the test window, instead of carving one out.")
    ] = False,
    logs: Annotated[
        int | None, typer.Option(min=2, help="How many logs to simulate, for choice, lift and loop.")
    ] = None,
) -> None:
    """Measure what a leak does, how often the judge or a search errs, or what greedy selection costs."""
    from agent.studies import study

    home, params = open_workspace(dataset)
    study(which, home, params, real_test, logs)
