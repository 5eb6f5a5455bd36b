"""`assay predict`: score new rows with a run's fitted portfolio."""

from pathlib import Path

from agent.ledger import Ledger
from frozen.contracts import Schema
from frozen.data.presets import resolve
from frozen.data.tables import read_rows
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.outcome import Refused
from frozen.params import Params, Runner
from frozen.runner.job import Job
from frozen.scoring import submission


def predict(home: Path, ledger: Ledger, rows_file: Path, out: Path, params: Params) -> int:
    """Returns the number of rows."""
    pins.verify()
    if not ledger.finish:
        raise AssayError(f"the run {ledger.start.name} is unfinished: `assay run` resumes it")
    if out.resolve() == rows_file.resolve():
        raise AssayError("the output would overwrite the rows: choose another file")
    out.parent.mkdir(parents=True, exist_ok=True)
    manifest, portfolio = ledger.start.manifest, ledger.finish.final.portfolio
    schema = Schema(tuple(manifest.columns), manifest.outcomes)
    # How it was fitted is the run's business. Whether to trust its code unconfined is this user's.
    trust = {"allow_unconfined": params.runner.allow_unconfined}
    runner = Runner.model_validate(ledger.finish.params["runner"] | trust)
    rows, ids = read_rows(resolve(ledger.start.dataset, home), rows_file)
    scores = {}
    for name in portfolio.members:
        if not (state := (ledger.folder / "models" / f"{name}.bin").resolve()).exists():
            raise AssayError(
                f"{state} is missing: a published run has no fitted models, so run it here first"
            )
        try:
            with Job(ledger.candidate(name), schema, runner, manifest.rows + len(rows)) as job:
                step = job.score(state, rows)
                job.run()
                scores[name] = step.prediction().scores
        except Refused as refused:
            raise AssayError(f"the portfolio member {name} failed: {refused.refusal.reason}") from None
    submission.write(out, submission.header(manifest), ids, portfolio.fuse(scores, rows["group"].to_numpy()))
    return len(rows)
