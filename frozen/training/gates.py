"""Every gate that stands before training, in order of cost."""

from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.guard import probes, static
from frozen.guard.trust import trust_in
from frozen.params import STARTING_MODEL, Runner
from frozen.refusal import Refused, Verdict


def admit(
    candidate: Candidate, control: Candidate | None, data: Dataset, runner: Runner, window: str = "valid"
) -> list[str]:
    """Return the warnings for a candidate that may be trained. Raise `Refused` for one that may not."""
    if control and candidate.essence == control.essence:
        raise Refused(Verdict.NO_OP, "its code and params are the control's")

    static.check(candidate, data.schema)
    trial = probes.trial(candidate, data, runner, window)

    before = control.params if control else STARTING_MODEL
    unread = sorted(candidate.params.keys() - trial.read)
    changed = [key for key in unread if key not in before or before[key] != candidate.params[key]]
    if changed:
        keys = ", ".join(f"model.{key}" for key in changed)
        raise Refused(
            Verdict.INVALID,
            f"params.yaml sets {keys}, which no block reads, so it would have no effect. If it is left over "
            "from other blocks, delete it from `model`. Otherwise read it with ctx.param(name, default)",
        )
    if unread:
        return [*trial.warnings, f"no block reads {', '.join(unread)} any more"]
    return trial.warnings


def readmit(candidate: Candidate, data: Dataset, runner: Runner) -> None:
    """Raise `Refused` if an earlier candidate may not be fitted again. Released blocks need no trial."""
    static.check(candidate, data.schema)
    if trust_in(candidate).needs_probes:
        probes.trial(candidate, data, runner, "valid")
