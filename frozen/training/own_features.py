"""The values of a candidate's `own_features`, computed in the sandbox with no scan and no model."""

import numpy as np
import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Columns, Schema
from frozen.guard.jobs import open_job
from frozen.params import Runner

MAX_FEATURES = 40
ONLY_OWN_FEATURES = f"""

def build_features(history, ctx):
    import numpy
    from frozen import contracts, kit

    found = kit.in_stretches(own_features, history, ctx.schema)
    kept = [name for name in found if name not in ctx.param("dropped", [])][:{MAX_FEATURES}]
    missing = {{f"{{name}} is missing": ~numpy.isfinite(found[name]) for name in kept}}
    return contracts.Features({{name: found[name] for name in kept}} | missing, lambda rows: {{}})
"""
"""Appended to the block, it takes the place of its `build_features`. A worker hands back no NaN."""


def own_features(candidate: Candidate, history: pa.Table, schema: Schema, runner: Runner) -> Columns:
    """Return the features of history's rows, point-in-time. Raise `Refused` if the code fails."""
    source = candidate.blocks["build_features"]
    if "def own_features(" not in source:
        return {}
    reduced = Candidate(
        blocks=candidate.blocks | {"build_features": source + ONLY_OWN_FEATURES}, params=candidate.params
    )
    with open_job(reduced, schema, runner, len(history)) as job:
        fit = job.fit(history, train=False, inspect=True)
        job.run()
        found = fit.features()
    pairs = ((name, found.get(f"{name} is missing")) for name in found)
    return {name: np.where(missing, np.nan, found[name]) for name, missing in pairs if missing is not None}
