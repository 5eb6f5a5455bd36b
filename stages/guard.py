"""Static checks, a trial on a sample and the leak probes, before any real training."""

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.guard import gates
from frozen.outcome import Status
from frozen.params import BASELINE, Params
from frozen.runner import jail
from frozen.store import Store


def main(params: Params) -> None:
    data, candidate = Frozen(paths.FROZEN), stage.working_candidate(params)
    data.verify()
    name = params.judge.control
    control = None if name == BASELINE else Store(data, params.runner).candidate(name)
    status = Status(candidate=candidate.hash, sandbox=jail.level())
    with stage.recording(status, paths.GUARD):
        status.warnings = gates.admit(candidate, control, data, params.runner)
    if status.sandbox == jail.UNCONFINED:
        print("Notice: this machine cannot confine blocks, so they run with your own rights")


if __name__ == "__main__":
    stage.run(main)
