"""Where fits leave things for later ones. The folder may be deleted at any time."""

from functools import cache
from importlib import metadata
from pathlib import Path

from frozen import paths
from frozen.data.dataset.dataset import Dataset
from frozen.files import sha256_json
from frozen.guard import pins
from frozen.params import Runner
from frozen.training.memory import MemoryBudget

FOLDER = Path(".assay/store")
SETTINGS_THAT_MOVE_SCORES = {"seeds", "first_seed", "threads", "device"}
PACKAGES_THAT_MOVE_SCORES = ("numpy", "pandas", "scipy", "lightgbm", "torch")


@cache
def _packages() -> list[str]:
    return [metadata.version(name) for name in PACKAGES_THAT_MOVE_SCORES]


def cache_folder(data: Dataset, runner: Runner) -> Path:
    """Return the folder for one dataset, one version of the code, one set of seeds and one sample."""
    settings = runner.model_dump(include=SETTINGS_THAT_MOVE_SCORES)
    budget, windows = MemoryBudget.of(runner, data.manifest), data.manifest.windows.values()
    rows = [data.last_user, *(budget.training_rows(window.history_rows) for window in windows)]
    key = sha256_json([data.manifest.digest, pins.digest(), settings, rows, _packages()])
    return paths.home() / FOLDER / key[:16]
