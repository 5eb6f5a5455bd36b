"""Blend this candidate with the named members, from saved predictions."""

from frozen import paths, stage
from frozen.data.dataset.dataset import Dataset
from frozen.files import write_json
from frozen.judge.portfolio.ensemble import assemble
from frozen.judge.predictions import Contenders
from frozen.params import Params
from frozen.records.judgement import Judgement


def main(params: Params) -> None:
    names = set(params.ensemble.members)
    judged = Judgement.model_validate_json(paths.JUDGEMENT.read_bytes())
    if judged.transfer is not None:
        names.add(judged.candidate)

    contenders = Contenders(Dataset(paths.DATASET), params.runner)
    write_json(paths.PORTFOLIO, assemble(contenders, names, params))


if __name__ == "__main__":
    stage.run(main)
