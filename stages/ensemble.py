"""Blend this candidate with the named members, from saved predictions."""

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.files import write_json
from frozen.params import Params
from frozen.scoring.ensemble import assemble
from frozen.scoring.judgement import Judgement
from frozen.store import Store


def main(params: Params) -> None:
    judged = Judgement.model_validate_json(paths.JUDGEMENT.read_bytes())
    names = {*params.ensemble.members, *([judged.candidate] if judged.transfer is not None else [])}
    write_json(paths.PORTFOLIO, assemble(Store(Frozen(paths.FROZEN), params.runner), names, params))


if __name__ == "__main__":
    stage.run(main)
