from typing import Annotated

import typer

from agent.commands.options import open_workspace

HELP = "A run, an experiment, or a candidate's hash. Default: the latest run."


def adopt(name: Annotated[str | None, typer.Argument(help=HELP, show_default=False)] = None) -> None:
    """Make a run's champion your blocks, and its params the `model` section. Nothing else changes."""
    from agent.replay.adopt import adopt, find

    home, params = open_workspace()
    candidate = find(home, name)
    replaced = adopt(home, candidate, params)
    print(f"blocks/ and `model` in params.yaml are now the candidate {candidate.hash}.")
    if replaced.hash != candidate.hash:
        print(f"To get back what you had, type: assay adopt {replaced.hash}")
