"""The official FM, popularity, random and oracle, and the noise floor."""

from frozen import paths, stage
from frozen.baselines import baselines
from frozen.data.dataset.dataset import Dataset
from frozen.files import write_json
from frozen.params import Params, Runner
from frozen.records import yardsticks
from frozen.training.queue import Queue


def main(_: Params) -> None:
    data = Dataset(paths.DATASET)
    data.verify()
    baselines.save_all(Queue(data, Runner()), paths.BASELINE)

    result = baselines.measure_yardsticks(data, paths.BASELINE)
    write_json(paths.BASELINE / yardsticks.FILE, result)

    published = data.manifest.published_valid
    if published is not None:
        match = "matches" if result.matches_published else "DOES NOT match"
        print(f"The FM's validation primary, {result.fm_seeds[0]:.7f}, {match} the published {published}")


if __name__ == "__main__":
    stage.run(main)
