"""Blend this candidate with the named members, from saved predictions."""

from frozen import paths, stage
from frozen.data.dataset import Dataset
from frozen.files import write_json
from frozen.judge.contenders import Contenders
from frozen.judge.ensemble import assemble
from frozen.judge.judgement import Judgement
from frozen.params import Params


def main(params: Params) -> None:
    names = set(params.ensemble.members)
    judged = Judgement.model_validate_json(paths.JUDGEMENT.read_bytes())
    if judged.transfer is not None:
        names.add(judged.candidate)

    contenders = Contenders(Dataset(paths.DATASET), params.runner)
    write_json(paths.PORTFOLIO, assemble(contenders, names, params))


if __name__ == "__main__":
    stage.run(main)
