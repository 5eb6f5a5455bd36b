import json
from typing import Annotated

import typer

from agent.commands.options import DatasetName, open_workspace
from frozen import scratch


def inspect(
    dataset: DatasetName = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")] = False,
) -> None:
    """Freeze and audit the log, with no training, and show what Assay understood."""
    from agent.present import inspection
    from frozen.data.freeze.freeze import freeze
    from frozen.data.presets.presets import resolve

    home, params = open_workspace(dataset)
    spec = resolve(params.dataset, home)
    with scratch.folder("inspect") as folder:
        manifest = freeze(spec, folder)

    keys = spec.model_dump(include={"user", "item", "time", "day", "group", "incumbent"}, exclude_none=True)
    found = inspection.describe(manifest, keys | {"label": spec.label.column})
    if as_json:
        print(json.dumps(found.model_dump(mode="json")))
    else:
        inspection.show(found)
