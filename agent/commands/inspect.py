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
    from frozen.data.audit import freshness
    from frozen.data.dataset.dataset import Dataset
    from frozen.data.freeze.freeze import freeze
    from frozen.data.presets.presets import resolve

    home, params = open_workspace(dataset)
    spec = resolve(params.dataset, home)
    with scratch.folder("inspect") as folder:
        manifest = freeze(spec, folder)
        could_be_fed = spec.group and spec.feedback is None and spec.time_is == "shown"
        gain = freshness.gain(Dataset(folder)) if could_be_fed else None

    keys = spec.model_dump(include={"user", "item", "time", "day", "group", "incumbent"}, exclude_none=True)
    found = inspection.describe(manifest, keys | {"label": spec.label.column})
    found.feedback_would_gain = gain and round(gain, 4)
    if as_json:
        print(json.dumps(found.model_dump(mode="json")))
    else:
        inspection.show(found)
