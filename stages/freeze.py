"""Type the log, order it by time, cut the windows and set the test labels apart."""

from frozen import paths, stage
from frozen.data.freeze import freeze
from frozen.data.presets import resolve
from frozen.params import Params


def main(params: Params) -> None:
    manifest = freeze(resolve(params.dataset, paths.home()), paths.DATASET)
    for notice in manifest.notices:
        print(f"Notice: {notice}")


if __name__ == "__main__":
    stage.run(main)
