from pathlib import Path
from typing import Annotated

import typer

from agent.commands.options import ModelName, open_workspace


def export(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write.")],
    name: ModelName = None,
    refit: Annotated[bool, typer.Option("--refit", help="Fit the portfolio on every labelled row.")] = False,
    single: Annotated[
        bool, typer.Option("--single", help="Take its best single model, which is quicker.")
    ] = False,
) -> None:
    """Write a folder that scores without the workspace, once it has been seen to work."""
    from agent.present import card
    from agent.present.display import Display
    from agent.shipping.export import export
    from agent.shipping.locate_model import find

    home, params = open_workspace()
    with Display() as display:
        found = export(find(home, name, params.runner), out, refit, single, display.begin)

    print(f"Exported {found.name} to {out}. Its {card.FILE} says what user data it holds.")
    print(*card.result(found), *card.serving(found), card.UNSANDBOXED, sep="\n")
    for block in found.to_review:
        print(f"Review {out / block.file}, which {block.origin}.")
