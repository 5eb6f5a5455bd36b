from typing import Annotated

import typer

from agent.commands.options import AsJson, ModelName, open_workspace


def retest(
    name: ModelName = None,
    dataset: Annotated[
        str | None, typer.Option(help="The newer log's spec. Default: the model's own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a finished model on newer days, beside its rivals and a fresh copy, and name what drifted."""
    from agent.present.display import Display
    from agent.present.retest import in_words
    from agent.shipping.locate_model import find
    from agent.shipping.retest import retest

    home, params = open_workspace(dataset)
    model = find(home, name, params.runner)
    with Display() as display:
        begin = (lambda _: None) if as_json else display.begin
        found = retest(model, params.dataset if dataset else model.dataset, begin)
    print(found.model_dump_json() if as_json else in_words(found, model.manifest))
