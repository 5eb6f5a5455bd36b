"""Blend this candidate with the named members, from saved predictions."""

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.files import write_json
from frozen.params import Params
from frozen.scoring.judgement import Judgement
from frozen.scoring.measure import lists_of
from frozen.scoring.portfolio import select
from frozen.store import Store


def main(params: Params) -> None:
    data, judged = Frozen(paths.FROZEN), Judgement.model_validate_json(paths.JUDGEMENT.read_bytes())
    names = {*params.ensemble.members, *([judged.candidate] if judged.transfer is not None else [])}
    windows = ["valid", *(data.folds if params.judge.select_on == "folds" else [])]
    if not names:
        write_json(paths.PORTFOLIO, None)
        return
    store = Store(data, params.runner)
    scores = {name: {w: p.scores for w, p in store.get(name, windows).items()} for name in sorted(names)}
    write_json(
        paths.PORTFOLIO, select({w: lists_of(data, w) for w in windows}, scores, params.ensemble.fusion)
    )


if __name__ == "__main__":
    stage.run(main)
