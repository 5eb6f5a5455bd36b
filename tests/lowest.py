"""`python -m tests.lowest FOLDER` installs there the lowest versions that pyproject.toml allows.

The folder becomes an environment that borrows this one's packages, so only what differs is downloaded.
"""

import site
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = Path(__file__).parents[1] / "pyproject.toml"


def lowest_versions():
    project = tomllib.loads(PROJECT.read_text())["project"]
    declared = [*project["dependencies"], *project["optional-dependencies"]["mlflow"]]
    versions = {}
    for requirement in map(Requirement, declared):
        [versions[requirement.name]] = [
            each.version for each in requirement.specifier if each.operator == ">="
        ]
    return versions


def install(folder):
    venv.create(folder, clear=True, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    pins = [f"{name}=={version}" for name, version in lowest_versions().items()]
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", "--no-warn-conflicts", *pins], check=True)


if __name__ == "__main__":
    install(Path(sys.argv[1]).resolve())
