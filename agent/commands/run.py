from pathlib import Path
from typing import Annotated, Literal

import typer

from agent import workspace
from agent.commands.options import DatasetName, open_workspace


def run(
    dataset: DatasetName = None,
    name: Annotated[
        str | None, typer.Option(help="The folder under runs/. Default: the data set's name.")
    ] = None,
    max_experiments: Annotated[int | None, typer.Option(min=1, help="Default: 10.")] = None,
    provider: Annotated[
        Literal["playbook", "gemini", "openai", "command", "replay"],
        typer.Option(help="Who proposes experiments. The playbook needs no key and spends nothing."),
    ] = "playbook",
    model: Annotated[str | None, typer.Option(help="The provider's model id.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Another endpoint, such as a local server.")] = None,
    command: Annotated[str | None, typer.Option(help="The program behind --provider command.")] = None,
    transcript: Annotated[Path | None, typer.Option(help="The file behind --provider replay.")] = None,
    further_look: Annotated[
        bool, typer.Option("--further-look", help="Score a test window that another submission has seen.")
    ] = False,
) -> None:
    """Baseline, experiments, ensemble and a submission. The same command resumes an unfinished run."""
    from agent.present import report
    from agent.present.display import Display
    from agent.research.run import advance, open_ledger
    from agent.research.source import Source

    home, params = open_workspace(dataset)
    if max_experiments:
        params = params.changed(search=params.search.changed(max_experiments=max_experiments))
    if further_look:
        params = params.changed(finalize=params.finalize.changed(further_look=True))
    source = Source(provider, model, base_url, command, transcript)

    with workspace.lock(home), Display() as display:
        ledger = open_ledger(home, params, name, source)
        try:
            advance(home, ledger, params, source, display)
        finally:
            if ledger.events:
                report.write(ledger)
        display.summary(ledger)
