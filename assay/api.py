"""Assay from Python, for a notebook or a scheduler.

A workspace has its own copy of Assay's code, so `run` starts the command itself in another process.
"""

from __future__ import annotations

import json
import os
import re
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from assay.trees import installed_tree, workspace_tree

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

StrPath = str | os.PathLike[str]
ERROR_PREFIX = "assay: "


class AssayError(Exception):
    """A command's failure, with its message and its `exit_code`. After 75 the run can be resumed."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Model(Protocol):
    def score(self, frame: pd.DataFrame, recent: pd.DataFrame | None = None) -> NDArray[np.float64]:
        """Return one score for each row of a frame that is laid out like the log, in the frame's order.

        `recent` holds earlier impressions, laid out alike. A missing column is a ValueError, and one whose
        values are mostly unseen gets a UserWarning. It is safe to call from several threads.
        """

    def observe(self, frame: pd.DataFrame) -> Any:
        """Count whole lists with their outcomes so far. The result has `new`, `repeated` and `too_old`."""

    def update(
        self,
        *,
        items: pd.DataFrame | None = None,
        users: pd.DataFrame | None = None,
        tables: dict[str, pd.DataFrame] | None = None,
    ) -> None:
        """Take new or changed rows of the side tables. Each of the spec's `tables` goes by its key."""

    def save(self, folder: StrPath) -> None:
        """Write the same weights with today's state, to a new folder or over a copy of this export."""


@dataclass(frozen=True)
class Results:
    name: str
    folder: Path
    final: dict[str, Any] | None
    """As final.json. None until the run has been submitted."""
    experiments: pd.DataFrame
    findings: pd.DataFrame

    @property
    def decision(self) -> dict[str, Any]:
        """Return `advice` and its `reasons`, as in final.json. Before a submission it is `unknown`."""
        unsubmitted = {"advice": "unknown", "reasons": ["This run has not made its submission."]}
        return self.final["decision"] if self.final else unsubmitted


def run(dataset: StrPath, *, workspace: StrPath = ".", **flags: object) -> Results:
    """Run `assay run`, and return its results.

    `dataset` is a preset, or a spec's path from the current folder or the workspace. A `workspace` that is
    missing or empty is made first. Flags are keywords: `max_experiments=5`, `sealed=True`, `from_="latest"`.
    """
    home = Path(workspace).resolve()
    if not (home.exists() and any(home.iterdir())):
        _run_python(Path.cwd(), "-m", "assay", "init", str(home))

    words = [f"--dataset={Path(dataset).resolve() if Path(dataset).exists() else dataset}"]
    for name, value in flags.items():
        flag = f"--{name.strip('_').replace('_', '-')}"
        if name == "transcript" and value:
            value = Path(str(value)).resolve()
        if value is not None and value is not False:
            words.append(flag if value is True else f"{flag}={value}")
    printed = _run_python(home, "-m", "assay", "run", *words, echo=True)

    # The command may have found a run that had finished before, which need not be the latest.
    *_, name = re.findall(r"^Files are in runs/(\S+):", printed, re.MULTILINE)
    return results(name, workspace=home)


def results(name: str | None = None, *, workspace: StrPath = ".") -> Results:
    """Return a run's result, its experiments and its findings. With no name, the latest run's."""
    import pandas as pd

    words = [str(Path(workspace).resolve())]
    if name:
        words.append(name)
    found = json.loads(_run_python(installed_tree(), "-m", "agent.present.tables", *words))
    findings = (found["final"] or {}).get("findings", [])
    return Results(
        name=found["name"],
        folder=Path(found["folder"]),
        final=found["final"],
        experiments=pd.DataFrame(found["experiments"]),
        findings=pd.DataFrame(findings, columns=["text", "columns", "gain", "expression"]),
    )


class Sample(NamedTuple):
    """What blocks get in `assay try`."""

    history: pd.DataFrame
    rows: pd.DataFrame
    """To score, so without outcomes."""
    ctx: Any


def sample(dataset: StrPath | None = None, *, workspace: StrPath = ".") -> Sample:
    """Return a sample's `history`, `rows` and `ctx`. It holds no outcome of validation or of the test.

    The workspace joins the path, so that its `blocks` and the kit can be imported.
    """
    home = workspace_tree(Path(workspace).resolve())
    if home is None:
        raise AssayError(f"{workspace} is not in a workspace. Make one with `assay init DIR`")
    named = [] if dataset is None else [str(Path(dataset).resolve() if Path(dataset).exists() else dataset)]
    found = json.loads(_run_python(home, "-m", "agent.commands.sample", *named))

    if str(home) not in sys.path:
        sys.path.insert(0, str(home))
    from agent.research.notebook import inputs

    return Sample(*inputs(Path(found["folder"]), found["params"]))


def load(folder: StrPath) -> Model:
    """Return the model that `assay export` wrote. This runs the folder's code outside the sandbox."""
    loader = Path(folder, "code/assay_model.py")
    if not loader.is_file():
        raise AssayError(f"{folder} is not an exported model: `assay export -o DIR` writes one")
    model: Model = runpy.run_path(str(loader))["load"](folder)
    for method in ("observe", "update", "save"):
        if not hasattr(model, method):
            setattr(model, method, _export_again)
    return model


def _export_again(*_: object, **__: object) -> None:
    raise ValueError(
        "an earlier Assay wrote this folder, which can only score. Export again, with `assay export --refit`"
    )


def _run_python(folder: Path, *arguments: str, echo: bool = False) -> str:
    """Run Python in `folder`, and return its output. `echo` also prints it as it comes, for a notebook."""
    command = [sys.executable, "-u", *arguments]
    lines = []
    errors = subprocess.STDOUT if echo else subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
        for line in process.stdout or ():
            lines.append(line)
            if echo:
                print(line, end="")
        error_text = process.stderr.read() if process.stderr else "".join(lines[-20:])

    if process.returncode:
        message = re.split(f"^{ERROR_PREFIX}", error_text, flags=re.MULTILINE)[-1]
        raise AssayError(message.strip(), process.returncode)
    return "".join(lines)
