"""The arguments that several commands share, and the workspace that they are read against."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from agent import workspace
from frozen import privacy
from frozen.errors import AssayError
from frozen.params import Params, load_params

RunName = Annotated[str | None, typer.Argument(help="A run's name. Default: the latest.", show_default=False)]
MODEL_HELP = "A run, a DVC experiment, or `workspace` for your last `dvc exp run`. Default: the latest run."
ModelName = Annotated[str | None, typer.Argument(help=MODEL_HELP, show_default=False)]
FurtherLook = Annotated[
    bool, typer.Option("--further-look", help="Score a test window that another submission has seen.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")]
DatasetName = Annotated[
    str | None,
    typer.Option(
        help="A dataset spec, or a preset: simulated-shop, simulated, simulated-pure, simulated-1k, "
        "kuairand-pure, kuairand-1k or kuairand-27k. Default: `dataset` in params.yaml."
    ),
]
Split = Annotated[Literal["valid", "test"], typer.Option(help="The window.")]


def open_workspace(dataset: str | None = None) -> tuple[Path, Params]:
    """The workspace's folder and its params, with `--dataset` applied."""
    from agent.replay.carry_over import carry_over
    from frozen.data.presets.presets import PRESETS, spec_file
    from frozen.data.spec.spec import load_spec

    home = workspace.enter()
    os.environ["ASSAY_HOME"] = str(home)
    params = load_params(home / "params.yaml")
    if dataset:
        # params.yaml names a spec from the workspace, and a command line from the current folder.
        if dataset not in PRESETS and Path(dataset).exists() and not Path(dataset).is_absolute():
            dataset = os.path.relpath(dataset, home)
        params = params.changed(dataset=dataset)

    file = spec_file(params.dataset, home)
    if file:
        with suppress(AssayError, OSError):  # a command that needs the log says what is wrong with it
            privacy.protect(home, load_spec(file).files())
    carry_over(home)
    return home, params
