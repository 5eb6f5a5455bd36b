"""Write the row for `dvc exp show`. If asked, write the submission and score the test window, once."""

from pydantic import TypeAdapter

from frozen import paths, stage
from frozen.contracts import KEYS
from frozen.files import write_json
from frozen.params import Params
from frozen.records.judgement import Judgement


def main(params: Params) -> None:
    judgement = Judgement.model_validate_json(paths.JUDGEMENT.read_bytes())
    if not params.finalize.submit:
        write_json(paths.METRICS, judgement.metrics())
        write_json(paths.FINAL / "final.json", None)
        write_json(paths.TEST, {"test": paths.SEALED})
        return

    # Imported here, since nearly every experiment ends above.
    from frozen.data.dataset.dataset import Dataset
    from frozen.experiment import Experimenter
    from frozen.finalize.finalize import finalize
    from frozen.records.portfolio import Portfolio
    from frozen.serving import training_profile

    data = Dataset(paths.DATASET)
    data.verify()
    portfolio: Portfolio | None = TypeAdapter(Portfolio | None).validate_json(paths.PORTFOLIO.read_bytes())
    paths.FINAL.mkdir(parents=True, exist_ok=True)
    result = finalize(Experimenter(data, params.runner), portfolio, params, paths.FINAL)
    training_profile.save(
        data.history("test", [*KEYS, *data.schema.names()]),
        data.sides(),
        data.schema,
        paths.FINAL / training_profile.FOLDER,
    )
    if data.schema.feedback:
        training_profile.save_lead_in(data.lead_in("test"), paths.FINAL / training_profile.FOLDER)
    write_json(paths.FINAL / "final.json", result)
    write_json(paths.METRICS, judgement.metrics(result.final.valid))
    write_json(paths.TEST, {"test": result.shown()})
    if result.look is None:
        print("Another submission was scored on this test window. To look again: finalize.further_look: true")


if __name__ == "__main__":
    stage.run(main)
