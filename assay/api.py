"""Assay from Python, for a notebook or a scheduler. Each function runs the command of its name."""

from __future__ import annotations

import json
import re
import runpy
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from assay import commands, notebook, specs
from assay.commands import AssayError, StrPath, find_workspace
from assay.notebook import Record
from assay.specs import SpecLike
from assay.trees import installed_tree

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray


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
    scores: pd.DataFrame
    """Each rival's and the portfolio's metric on validation and on test."""
    summary: list[str]
    """The result in sentences, with any doubts."""
    workspace: Path = field(repr=False)

    @property
    def decision(self) -> dict[str, Any]:
        """Return `advice` and its `reasons`, as in final.json. Before a submission it is `unknown`."""
        unsubmitted = {"advice": "unknown", "reasons": ["This run has not made its submission."]}
        return self.final["decision"] if self.final else unsubmitted

    def export(self, folder: StrPath, *, refit: bool = False, single: bool = False) -> Path:
        """Run `assay export`, and return the folder, for `assay.load`."""
        out = Path(folder).absolute()
        commands.assay(self.workspace, "export", self.name, echo=True, out=out, refit=refit, single=single)
        return Path(folder)

    def retest(self, spec: SpecLike | None = None) -> Record:
        """Run `assay retest` on the days after the test window, in `spec` or else in the run's own log."""
        dataset = _dataset(spec, self.workspace)
        return Record(**commands.as_json(self.workspace, "retest", self.name, dataset=dataset))

    def __repr__(self) -> str:
        return "\n".join([f"The run {self.name}. {self._advice()}", *self.summary])

    def _repr_html_(self) -> str:
        found = [
            each or text for each, text in zip(self.findings["sentence"], self.findings["text"], strict=True)
        ]
        experiments = self.experiments.filter(["hypothesis", "verdict", "gain", "low", "high", "weight"])
        return notebook.as_text(
            [
                notebook.paragraph(self._advice(), "h3"),
                *map(notebook.paragraph, self.summary),
                *(notebook.paragraph(sentence, "li") for sentence in found),
                notebook.table("Scores", self.scores),
                notebook.table("Experiments", experiments),
                notebook.paragraph(f"The whole report is {self.folder / 'report.html'}"),
            ]
        )

    def _advice(self) -> str:
        return " ".join([f"Advice: {self.decision['advice']}.", *self.decision["reasons"]])


def run(spec: SpecLike | None = None, *, workspace: StrPath | None = None, **flags: Any) -> Results:
    """Run `assay run`, printing its progress, and return its results.

    `spec` is a preset, a spec's path, or a dict in which `log` and each `file` may be a DataFrame. A missing
    or empty `workspace` is made first. Flags are keywords: `effort="quick"`, `sealed=True`, `from_="latest"`.
    """
    home, dataset = _prepare(flags.pop("dataset", None) if spec is None else spec, workspace)
    if flags.get("transcript"):
        flags["transcript"] = Path(flags["transcript"]).resolve()
    printed = commands.assay(home, "run", echo=True, dataset=dataset, **flags)

    # The command may have found a run that had finished before, which need not be the latest.
    *_, name = re.findall(r"^Files are in runs/(\S+):", printed, re.MULTILINE)
    return results(name, workspace=home)


def inspect(spec: SpecLike | None = None, *, workspace: StrPath | None = None) -> Record:
    """Run `assay inspect`, and return what Assay understood of the log. Nothing is trained."""
    home, dataset = _prepare(spec, workspace)
    return Record(**commands.as_json(home, "inspect", dataset=dataset))


def rows(
    spec: SpecLike | None = None, *, split: str = "valid", workspace: StrPath | None = None
) -> pd.DataFrame:
    """Run `assay rows`, and return a window's rows or its history, for a model that is made elsewhere."""
    import pandas as pd

    home, dataset = _prepare(spec, workspace)
    with tempfile.TemporaryDirectory() as folder:
        commands.assay(home, "rows", dataset=dataset, split=split, out=(file := Path(folder, "rows.csv")))
        user_and_item = dict.fromkeys((1, 2), str)  # so that an id such as 007 keeps its spelling
        return pd.read_csv(file, dtype=user_and_item, keep_default_na=False, na_values="", low_memory=False)


def compare(
    scores: pd.DataFrame | StrPath,
    spec: SpecLike | None = None,
    *,
    split: str = "valid",
    further_look: bool = False,
    workspace: StrPath | None = None,
) -> Record:
    """Run `assay compare` on scores with `row_id`, the user and item columns and `score`."""
    import pandas as pd

    home, dataset = _prepare(spec, workspace)
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(scores, pd.DataFrame):
            scores.to_csv(file := Path(folder, "scores.csv"), index=False)
        elif isinstance(scores, str | Path):
            file = Path(scores).absolute()
        else:
            raise AssayError(
                "give the scores as a file or a DataFrame: what `assay.rows` gives, with a `score`"
            )
        found = commands.as_json(
            home, "compare", str(file), dataset=dataset, split=split, further_look=further_look
        )
    return Record(**found)


def results(name: str | None = None, *, workspace: StrPath | None = None) -> Results:
    """Return a run's result, its experiments and its findings. With no name, the latest run's."""
    import pandas as pd

    has_runs = Path(workspace or ".", "runs").is_dir()  # a folder of runs needs no code beside it
    home = Path(workspace or ".").resolve() if has_runs else find_workspace(workspace)
    found = json.loads(
        commands.python(installed_tree(), "-m", "agent.present.tables", str(home), *filter(None, [name]))
    )
    findings = [{"sentence": ""} | each for each in (found["final"] or {}).get("findings", [])]
    return Results(
        name=found["name"],
        folder=Path(found["folder"]),
        final=found["final"],
        experiments=pd.DataFrame(found["experiments"]),
        findings=pd.DataFrame(findings, columns=["text", "columns", "gain", "expression", "sentence"]),
        scores=pd.DataFrame.from_dict(found["scores"], orient="index", dtype=float),
        summary=found["summary"],
        workspace=home,
    )


def _prepare(spec: SpecLike | None, workspace: StrPath | None) -> tuple[Path, str | None]:
    if spec is not None:
        specs.check(spec)  # before a workspace is made for it
    home = find_workspace(workspace, make=True)
    return home, _dataset(spec, home)


def _dataset(spec: SpecLike | None, home: Path) -> str | None:
    return None if spec is None else specs.as_dataset(spec, home)


class Sample(NamedTuple):
    """What blocks get in `assay try`."""

    history: pd.DataFrame
    rows: pd.DataFrame
    """To score, so without outcomes."""
    ctx: Any


def sample(dataset: SpecLike | None = None, *, workspace: StrPath | None = None) -> Sample:
    """Return a sample's `history`, `rows` and `ctx`. It holds no outcome of validation or of the test.

    The workspace joins the path, so that its `blocks` and the kit can be imported.
    """
    home = find_workspace(workspace)
    found = json.loads(
        commands.python(home, "-m", "agent.commands.sample", *filter(None, [_dataset(dataset, home)]))
    )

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
