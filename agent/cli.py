"""The command line. Each command imports what it needs, so that `--help` is quick."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from agent import workspace
from frozen.errors import AssayError
from frozen.params import Params, load_params, parse_params

HELP = """Improve a ranking model on an impression log, and report only the gains that are real.

Start with `assay init DIR --log FILE`, then `assay run` inside DIR.

Exit codes: 0 done; 1 a check or verification failed; 2 bad input or settings;
75 the provider is down (run again to resume); 130 interrupted (likewise).
"""
app = typer.Typer(help=HELP, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Run = Annotated[str | None, typer.Argument(help="A run's name. Default: the latest.", show_default=False)]
Dataset = Annotated[
    str | None,
    typer.Option(
        help="A dataset spec, or a preset: simulated, simulated-pure, simulated-1k, kuairand-pure, "
        "kuairand-1k, kuairand-27k. Default: `dataset` in params.yaml."
    ),
]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to make it.")],
    log: Annotated[Path | None, typer.Option(help="Your impressions: CSV, TSV or Parquet.")] = None,
) -> None:
    """Make a workspace. With --log, also draft a dataset spec for you to check."""
    workspace.create(folder, log)
    print(
        f"Made a workspace in {folder}."
        + (f" Check {folder / 'dataset.yaml'}: it lists your choices." if log else "")
    )
    print("Then go there and type: assay run")


@app.command()
def run(
    dataset: Dataset = None,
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
    from agent.display import Display
    from agent.run import Source, run

    home, params = _workspace(dataset)
    raw = params.model_dump(exclude_unset=True)
    if max_experiments:
        raw.setdefault("search", {})["max_experiments"] = max_experiments
    if further_look:
        raw.setdefault("finalize", {})["further_look"] = True
    with Display() as display:
        source = Source(provider, model, base_url, command, transcript)
        display.summary(run(home, parse_params(raw), name, source, display))


@app.command()
def evaluate(
    file: Annotated[Path, typer.Argument(help="A table with the columns user, label and score.")],
    ties: Annotated[
        Literal["row_order", "average"],
        typer.Option(help="How nDCG ranks equal scores. KuaiRand keeps row order."),
    ] = "row_order",
    k: Annotated[int, typer.Option(min=1, max=10_000, help="The depth of nDCG.")] = 5,
) -> None:
    """Print GAUC, nDCG and their mean as JSON."""
    from frozen.data.tables import read_scores
    from frozen.scoring.metrics import Lists

    user, label, score = read_scores(file)
    result = Lists(user, label, k=k, ties=ties).evaluate(score)
    print(json.dumps({**result.summary(k), "users": len(result.users), "rows": len(user)}))


@app.command()
def check(
    submission: Annotated[
        Path, typer.Argument(help="A CSV with row_id, the user and item columns, and score.")
    ],
    dataset: Annotated[
        str | None, typer.Option(help="Default: that of the run folder that holds the file.")
    ] = None,
    split: Annotated[Literal["test", "valid"], typer.Option(help="The window that it is for.")] = "test",
) -> None:
    """Check a submission's header, rows, ids and scores. It is not scored."""
    import tempfile

    from agent.ledger import Ledger
    from frozen.data.freeze import freeze
    from frozen.data.frozen import Frozen
    from frozen.data.presets import resolve
    from frozen.scoring import submission as checks

    home, params = _workspace(dataset)
    beside = Ledger(submission.parent)
    with tempfile.TemporaryDirectory() as folder:
        freeze(
            resolve(beside.start.dataset if beside.events and not dataset else params.dataset, home),
            Path(folder),
        )
        try:
            print(f"OK: {checks.check(submission, Frozen(Path(folder)), split):,} rows")
        except AssayError as error:
            sys.exit(f"assay: {error}")


@app.command()
def predict(
    rows: Annotated[Path, typer.Argument(help="Rows laid out like the log. Outcomes are not needed.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV to write, in the order of ROWS.")],
    name: Annotated[str | None, typer.Option(help="The run. Default: the latest.")] = None,
) -> None:
    """Score new rows with a run's final portfolio, without retraining.

    Scores order a list; they are not probabilities. An id that is spelt unlike the log's counts as unseen.
    """
    from agent.ledger import open_run
    from agent.predict import predict

    home, params = _workspace()
    ledger = open_run(home, name)
    print(f"Scored {predict(home, ledger, rows, out, params):,} rows with the run {ledger.start.name}: {out}")
    if ledger.portfolio and ledger.portfolio.fusion == "rank":
        print("This portfolio fuses ranks, so each score depends on the other rows of its list.")


@app.command()
def report(name: Run = None) -> None:
    """Write a run's report.html again. The run may be unfinished."""
    from agent.ledger import open_run
    from agent.report import write

    print(write(open_run(workspace.find(), name)))


@app.command()
def verify(
    name: Annotated[
        str | None, typer.Argument(help="Default: each published run whose data is here.")
    ] = None,
    experiment: Annotated[str | None, typer.Option(help="Only this one: its number, or `final`.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Where the run's dataset spec is now.")] = None,
) -> None:
    """Recompute a run from its folder, with no cache and no key, and name the first difference."""
    from agent.display import Display
    from agent.ledger import open_run
    from agent.verify import published, verify

    home, params = _workspace(dataset)
    with Display() as display:
        try:
            for ledger in [open_run(home, name)] if name else published(home, display):
                verify(home, ledger, experiment, dataset and params.dataset, params.runner, display)
        except AssayError as error:
            sys.exit(f"assay: {error}")


@app.command()
def restore(name: Run = None) -> None:
    """Put a run's experiments back into `dvc exp show`, after a clone, a commit or a rebase."""
    from agent.ledger import open_run
    from agent.restore import restore

    with workspace.lock(home := workspace.find()):
        print(f"Restored {restore(home, open_run(home, name))} experiments.")


@app.command()
def study(
    which: Annotated[
        Literal["leak", "null", "selection"], typer.Argument(help="docs/studies.md describes each.")
    ],
    dataset: Dataset = None,
    real_test: Annotated[
        bool, typer.Option("--real-test", help="Spend a look at the test window, instead of carving one out.")
    ] = False,
) -> None:
    """Measure what a leak does, how often the judge errs, or what greedy selection costs."""
    from agent.studies import study

    study(which, *_workspace(dataset), real_test)


@app.command()
def pin() -> None:
    """Accept your own edits to frozen/, stages/ and dvc.yaml. Earlier runs cannot resume after it."""
    from frozen.guard import pins

    pins.pin(workspace.find())
    print(f"Pinned {pins.verify()}. Commit {pins.MANIFEST} with your change.")


def _workspace(dataset: str | None = None) -> tuple[Path, Params]:
    from frozen.data.presets import PRESETS

    home = workspace.find()
    os.environ["ASSAY_HOME"] = str(home)
    params = load_params(home / "params.yaml")
    if dataset:
        relative = dataset not in PRESETS and Path(dataset).exists() and not Path(dataset).is_absolute()
        params.dataset = os.path.relpath(dataset, home) if relative else dataset
    return home, params


def main() -> None:
    try:
        app(prog_name="assay")
    except (AssayError, OSError) as error:
        print(f"assay: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 2))
