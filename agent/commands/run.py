from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agent import workspace
from agent.commands.options import DatasetName, FurtherLook, open_workspace
from frozen.params import Params

if TYPE_CHECKING:
    from agent.record.ledger import Ledger
    from agent.research.run import Plan
    from agent.research.source import Source


def run(
    dataset: DatasetName = None,
    name: Annotated[
        str | None, typer.Option(help="The folder under runs/. Default: the data set's name.")
    ] = None,
    max_experiments: Annotated[int | None, typer.Option(min=1, help="Default: 20.")] = None,
    effort: Annotated[
        Literal["quick", "standard", "thorough"] | None,
        typer.Option(
            help="`quick` stops at the first good model, and `thorough` tries more. Default: standard."
        ),
    ] = None,
    rules: Annotated[
        Literal["assay", "organisers"] | None,
        typer.Option(
            help="`organisers` follows the KuaiRand benchmark's stop rule and caps. Default: assay."
        ),
    ] = None,
    provider: Annotated[
        Literal["playbook", "gemini", "openai", "command", "replay"],
        typer.Option(help="Who proposes experiments. The playbook needs no key and spends nothing."),
    ] = "playbook",
    model: Annotated[str | None, typer.Option(help="The provider's model id.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Another endpoint, such as a local server.")] = None,
    command: Annotated[str | None, typer.Option(help="The program behind --provider command.")] = None,
    transcript: Annotated[Path | None, typer.Option(help="The file behind --provider replay.")] = None,
    further_look: FurtherLook = False,
    sealed: Annotated[
        bool, typer.Option("--sealed", help="Stop before the test window. `assay submit` takes the look.")
    ] = False,
    parallel: Annotated[
        int | None, typer.Option(min=1, max=32, help="Experiments in flight. Default: 1.")
    ] = None,
    from_: Annotated[
        str | None,
        typer.Option("--from", help="Start from this run's portfolio, or from that of the `latest`."),
    ] = None,
) -> None:
    """Baseline, experiments, ensemble and a submission. The same command resumes an unfinished run."""
    from agent.research.run import Plan, open_ledger
    from agent.research.source import Source
    from agent.shipping import previous

    home, params = open_workspace(dataset)
    search = {"max_experiments": max_experiments, "effort": effort, "rules": rules, "parallel": parallel}
    params = params.changed(
        search=params.search.changed(**{key: search[key] for key in search if search[key]})
    )
    if further_look:
        params = params.changed(finalize=params.finalize.changed(further_look=True))
    source = Source(provider, model, base_url, command, transcript)

    with workspace.lock(home):
        ledger = open_ledger(home, params, name, source, recurs=bool(from_))
        earlier = previous.earlier_run(home, from_, ledger, params.dataset) if from_ else None
        plan = Plan(sealed, earlier, score_previous=partial(previous.score_test_rows, home, params.runner))
        advance_and_report(home, ledger, params, source, plan)


def advance_and_report(home: Path, ledger: "Ledger", params: Params, source: "Source", plan: "Plan") -> None:
    from agent.present import report
    from agent.present.display import Display
    from agent.research.run import advance

    with Display() as display:
        try:
            advance(home, ledger, params, source, display, plan)
        finally:
            if ledger.events:
                report.write(ledger)
        display.summary(ledger)
