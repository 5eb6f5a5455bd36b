"""Where fits leave things for later ones. The folder may be deleted at any time."""

from functools import cache
from importlib import metadata
from pathlib import Path

from frozen import paths
from frozen.data.dataset.dataset import Dataset
from frozen.files import sha256_json
from frozen.guard import pins
from frozen.params import Runner

FOLDER = Path(".assay/store")
SETTINGS_THAT_MOVE_SCORES = {"seeds", "first_seed", "threads", "device"}
PACKAGES_THAT_MOVE_SCORES = ("numpy", "pandas", "scipy", "lightgbm", "torch")


@cache
def _packages() -> list[str]:
    return [metadata.version(name) for name in PACKAGES_THAT_MOVE_SCORES]


def cache_folder(data: Dataset, runner: Runner) -> Path:
    """Return the folder for one dataset, one version of the code and one set of seeds."""
    settings = runner.model_dump(include=SETTINGS_THAT_MOVE_SCORES)
    key = sha256_json([data.manifest.digest, pins.digest(), settings, _packages()])
    return paths.home() / FOLDER / key[:16]
