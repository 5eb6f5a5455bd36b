"""`assay try`: the workspace's blocks on the sample, in the sandbox, with this terminal as theirs."""

import time

import numpy as np

from agent.research.sample import Sample
from frozen.candidate import Candidate
from frozen.errors import CheckFailed
from frozen.guard import static
from frozen.guard.jobs import open_job
from frozen.params import Runner
from frozen.refusal import Refused


def try_out(candidate: Candidate, sample: Sample, runner: Runner) -> list[str]:
    """Fit one seed and score the rows. Return a summary, or raise `CheckFailed` with the whole cause."""
    began, one_seed = time.monotonic(), runner.model_copy(update={"seeds": 1})
    try:
        static.check(candidate, sample.schema)
        with open_job(candidate, sample.schema, one_seed, len(sample.history)) as job:
            fit = job.fit(sample.history)
            scored = job.score(fit.state, sample.rows, inspect=True)
            job.run(at_the_terminal=True)
            scores, report, features = scored.prediction().scores, fit.report(), scored.report()
    except Refused as refused:
        reason = f"it crashed.\n{refused.traceback.rstrip()}" if refused.traceback else ""
        cause = refused.refusal.reason
        raise CheckFailed(f"{reason}\n\nAn experiment would record: {cause}" if reason else cause) from None

    lines = [
        f"The blocks fitted {len(sample.history):,} rows of history and scored {len(scores):,} rows, "
        f"in {time.monotonic() - began:.1f} s.",
        f"There are {len(features.features)} features, and the scores run from {scores.min():.4g} to "
        f"{scores.max():.4g}.",
    ]
    lines += [
        f"{name} went from {points[0][1]:g} to {points[-1][1]:g}."
        for series in report.series.values()
        for name, points in series.items()
        if points
    ]
    if not np.ptp(scores):
        lines.append("Warning: every row has the same score.")
    if unread := sorted(candidate.params.keys() - {*report.read, *features.read}):
        lines.append(f"Warning: no block reads {', '.join(f'model.{key}' for key in unread)}.")
    return [*lines, "`dvc exp run` probes it for leaks, and judges it."]
