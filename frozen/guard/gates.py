"""Every gate that stands before training, in order of cost."""

from frozen.candidate import Candidate
from frozen.data.frozen import Frozen
from frozen.guard import probes, static
from frozen.outcome import Refused
from frozen.params import STARTING_MODEL, Runner


def admit(candidate: Candidate, control: Candidate | None, data: Frozen, runner: Runner) -> list[str]:
    """Warnings for a candidate that may be trained. Raises `Refused` for one that may not."""
    if control and candidate.essence == control.essence:
        raise Refused("no-op", "its code and params are the control's")
    trial = inspect(candidate, data, runner)
    before = control.params if control else STARTING_MODEL
    unread = sorted(candidate.params.keys() - trial.read)
    if changed := [key for key in unread if key not in before or before[key] != candidate.params[key]]:
        raise Refused(
            "invalid",
            f"no block reads the changed param {', '.join(changed)}, so nothing would be tested. "
            "Read it with ctx.param(name, default), or drop it",
        )
    return trial.warnings + ([f"no block reads {', '.join(unread)} any more"] if unread else [])


def inspect(candidate: Candidate, data: Frozen, runner: Runner) -> probes.Trial:
    static.check(candidate, data.schema)
    return probes.trial(candidate, data, runner)
