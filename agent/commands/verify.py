import sys
from typing import Annotated

import typer

from agent.commands.options import open_workspace
from frozen.errors import ERROR_PREFIX, AssayError


def verify(
    name: Annotated[
        str | None, typer.Argument(help="Default: the published runs or, with none, all.")
    ] = None,
    experiment: Annotated[str | None, typer.Option(help="Only this one: its number, or `final`.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Where the run's dataset spec is now.")] = None,
) -> None:
    """Recompute a run from its record, and name the first difference."""
    from agent.present.display import Display
    from agent.record.ledger import open_run
    from agent.replay.verify import published, verify

    home, params = open_workspace(dataset)
    moved_to = params.dataset if dataset else None
    with Display() as display:
        try:
            ledgers = [open_run(home, name)] if name else published(home, display)
            for ledger in ledgers:
                verify(home, ledger, experiment, moved_to, params.runner, display)
        except AssayError as error:
            sys.exit(f"{ERROR_PREFIX}{error}")
