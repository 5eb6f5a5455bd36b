from pathlib import Path
from typing import Annotated

import typer

from agent.commands.options import AsJson, DatasetName, Split, open_workspace
from frozen import scratch


def compare(
    scores: Annotated[Path, typer.Argument(help="A CSV with row_id, the user and item columns, and score.")],
    dataset: DatasetName = None,
    split: Split = "valid",
    further_look: Annotated[
        bool, typer.Option("--further-look", help="Score a test window that was seen.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Judge anyone's scores against the incumbent, the baselines and the latest run. On test it is a look."""
    from agent.present import comparison
    from agent.replay.rival import latest_run
    from frozen.data.dataset.dataset import Dataset
    from frozen.data.freeze.freeze import freeze
    from frozen.data.presets.presets import resolve
    from frozen.finalize import external_scores
    from frozen.guard import pins
    from frozen.training.queue import Queue

    pins.verify()
    home, params = open_workspace(dataset)
    with scratch.folder("compare") as folder:
        manifest = freeze(resolve(params.dataset, home), folder)
        data = Dataset(folder)
        runs, about_run = latest_run(home, data, split, params.runner)
        result = external_scores.compare(scores, split, Queue(data, params.runner), runs, further_look)
    result.notices.insert(1, about_run)

    if as_json:
        print(result.model_dump_json())
    else:
        print(comparison.in_words(result, manifest))
