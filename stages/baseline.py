"""The official FM, popularity, random and oracle, and the noise floor."""

from frozen import paths, stage
from frozen.baselines import baselines
from frozen.data.dataset.dataset import Dataset
from frozen.files import write_json
from frozen.params import Params, Runner
from frozen.records import yardsticks
from frozen.training.queue import Queue


def main(params: Params) -> None:
    data = Dataset(paths.DATASET)
    data.verify()
    # These settings move no baseline's score, so DVC need not know of them.
    runner = Runner(jobs=params.runner.jobs, memory_budget_gb=params.runner.memory_budget_gb)
    baselines.save_all(Queue(data, runner), paths.BASELINE)

    result = baselines.measure_yardsticks(data, paths.BASELINE)
    write_json(paths.BASELINE / yardsticks.FILE, result)

    published = data.manifest.published_valid
    if published is not None:
        match = "matches" if result.matches_published else "DOES NOT match"
        print(f"The FM's validation primary, {result.fm_seeds[0]:.7f}, {match} the published {published}")


if __name__ == "__main__":
    stage.run(main)
