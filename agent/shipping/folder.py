"""Writing an exported folder, all but its card."""

import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

from agent.shipping.trained import Trained
from frozen.data import kept
from frozen.data.spec import Spec
from frozen.files import dump_yaml, write_atomic, write_json
from frozen.judge.portfolio import Blend
from frozen.paths import CODE
from frozen.serving import bundle, known
from frozen.version import VERSION

PACKAGES = ("cloudpickle", "duckdb", "numpy", "pandas", "pyarrow", "pydantic", "ruamel.yaml", "scipy")
ON_DEMAND = ("lightgbm", "torch")
MLMODEL = {
    "loader_module": "assay_model",
    "code": "code",
    "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
}


def write(out: Path, model: Trained, blend: Blend, fits: Path, fitted_by: Path = CODE) -> bundle.Bundle:
    """`fits` holds the members' models/ and serving/, and `fitted_by` the frozen/ that made them."""
    for name in blend.members:
        model.candidate(name).save(out / "candidates")
        (out / "models").mkdir(exist_ok=True)
        shutil.copyfile(fits / "models" / f"{name}.bin", out / "models" / f"{name}.bin")
    shutil.copytree(fits / known.FOLDER, out / known.FOLDER)

    only_code = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(CODE / "frozen", out / "runtime/frozen", ignore=only_code)
    if fitted_by != CODE:
        shutil.copytree(fitted_by / "frozen", out / "fitted/frozen", ignore=only_code)
    write_atomic(out / "code/assay_model.py", (CODE / "frozen/serving/loader.py").read_bytes())

    described = _describe(model, blend)
    write_json(out / bundle.FILE, described.model_dump(mode="json", exclude_unset=True))
    _write_for_mlflow(out, described.packages)
    return described


def _describe(model: Trained, blend: Blend) -> bundle.Bundle:
    manifest, runner = model.manifest, model.runner
    code = "\n".join(source for name in blend.members for source in model.candidate(name).blocks.values())
    packages = [*PACKAGES, *(name for name in ON_DEMAND if re.search(rf"\b{name}\b", code))]
    return bundle.Bundle.model_validate(
        {
            "format": 1,
            "version": VERSION,
            "run": model.name,
            "spec": Spec.model_validate(kept.written(model.spec, lambda path: path.name)),
            **manifest.model_dump(include={"outcomes", "together", "vector_lengths"}),
            "outcome_headers": [manifest.headers.get(name, name) for name in manifest.outcomes],
            "portfolio": blend,
            "seeds": list(range(runner.first_seed, runner.first_seed + runner.seeds)),
            "packages": {name: metadata.version(name).partition("+")[0] for name in packages},
        }
    )


def _write_for_mlflow(out: Path, packages: dict[str, str]) -> None:
    python = "{}.{}.{}".format(*sys.version_info)
    needs = [f"{name}=={version}" for name, version in packages.items()]
    for_server = [*needs, "mlflow-skinny>=3.1"]
    files = {
        "requirements.txt": "".join(f"{line}\n" for line in for_server),
        "MLmodel": dump_yaml({"flavors": {"python_function": MLMODEL | {"python_version": python}}}),
        "python_env.yaml": dump_yaml(
            {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
        ),
        "conda.yaml": dump_yaml(
            {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": for_server}]}
        ),
    }
    for name, text in files.items():
        write_atomic(out / name, text.encode())
