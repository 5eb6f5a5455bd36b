"""Static checks, a trial on a sample, the leak probes and any race, before any real training."""

from frozen import paths, stage
from frozen.data.dataset.dataset import Dataset
from frozen.experiment import Experimenter
from frozen.params import BASELINE, Params
from frozen.records.status import Status
from frozen.runner import jail
from frozen.training import candidate_store, gates


def main(params: Params) -> None:
    data = Dataset(paths.DATASET)
    data.verify()
    candidate = stage.working_candidate(params)
    control = None if params.judge.control == BASELINE else candidate_store.find(params.judge.control)

    status = Status(candidate=candidate.hash, sandbox=jail.level())
    with stage.recording(status, paths.GUARD):
        status.warnings = gates.admit(candidate, control, data, params.runner)
        Experimenter(data, params.runner).race(candidate, params.judge)
    if status.sandbox == jail.UNCONFINED:
        print("Notice: this machine cannot confine blocks, so they run with your own rights")


if __name__ == "__main__":
    stage.run(main)
