"""Writing an exported folder, all but its card."""

import json
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from agent.shipping import closure
from agent.shipping.trained import Trained
from frozen.candidate import Candidate
from frozen.contracts import Kind
from frozen.data.read.values import MILLISECONDS
from frozen.data.spec import saved_spec
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec
from frozen.files import dump_yaml, open_atomic, sha256_file, sha256_json, write_atomic, write_json
from frozen.guard import pins
from frozen.paths import CODE
from frozen.records.portfolio import Blend
from frozen.runner.tables import StoredTable
from frozen.serving import bundle, loader, training_profile
from frozen.serving.state import Code, State
from frozen.version import VERSION

PACKAGES = ("cloudpickle", "duckdb", "numpy", "pandas", "pyarrow", "pydantic", "ruamel.yaml", "scipy")
ON_DEMAND = ("lightgbm", "torch")
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
FLAVOR = {
    "loader_module": loader.MODULE,
    "code": "code",
    "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
}
EXAMPLE_FILES = {"artifact_path": "input_example.json", "serving_input_path": "serving_input_example.json"}
EXAMPLE_MS = 1_894_708_800_000
"""Noon UTC on 15 January 2030."""


def write(out: Path, model: Trained, blend: Blend, fits: Path, fitted_by: Path = CODE) -> bundle.Bundle:
    """Write the folder to `out`, and return its export.json.

    `fits` holds the members' models/ and serving/, and `fitted_by` the frozen/ that made them.
    """
    states = {name: fits / "models" / f"{name}.bin" for name in blend.members}
    for name, state in states.items():
        model.candidate(name).save(out / "candidates")
        with state.open("rb") as file, open_atomic(out / "models" / state.name) as models:
            file.seek(StoredTable(state).end)  # history's rows come first, and stay behind
            shutil.copyfileobj(file, models)
    ignored = shutil.ignore_patterns(training_profile.LEAD_IN)
    shutil.copytree(fits / training_profile.FOLDER, out / training_profile.FOLDER, ignore=ignored)

    closure.copy(CODE, out / "runtime")
    if fitted_by != CODE:
        closure.copy(fitted_by, out / "fitted")
    write_atomic(out / f"code/{loader.MODULE}.py", (CODE / "frozen/serving/loader.py").read_bytes())

    described = _describe(
        model, blend, sha256_json(list(map(sha256_file, states.values()))), fitted_by == CODE
    )
    lead_in = fits / training_profile.FOLDER / training_profile.LEAD_IN
    _first_state(states, lead_in, described, loader.PrivatePackage(fitted_by)).save(out)
    write_json(out / bundle.FILE, described.model_dump(mode="json", exclude_unset=True))
    write_for_mlflow(out, described, model.runner.device)
    return described


def _first_state(states: dict[str, Path], lead_in: Path, described: bundle.Bundle, code: Code) -> State:
    """Return the aggregates of history, by the code that fitted the models. No model is loaded."""
    members = {
        name: code.module("frozen.runner.formulas").Formulas.load(state, described.block_schema)
        for name, state in states.items()
        if StoredTable(state).end
    }
    fed = pq.read_table(lead_in) if lead_in.exists() else pa.table({})
    return State.of_fit(members, {name: fed[name].to_numpy() for name in fed.column_names}, described, code)


def _reads_earlier_rows(member: Candidate) -> bool:
    """Return whether its own code may. Among the released blocks, only those that count sessions do."""
    return not pins.is_released(member) or "kit.sessions" in member.blocks["build_features"]


def _describe(model: Trained, blend: Blend, fit: str, is_todays: bool) -> bundle.Bundle:
    manifest, runner = model.manifest, model.runner
    code = "\n".join(source for name in blend.members for source in model.candidate(name).blocks.values())
    packages = [*PACKAGES, *(name for name in ON_DEMAND if re.search(rf"\b{name}\b", code))]
    headers = manifest.headers | {"label": model.spec.label.column}
    return bundle.Bundle.model_validate(
        {
            "format": 1,
            "version": VERSION,
            "run": model.name,
            "spec": Spec.model_validate(saved_spec.written(model.spec, lambda path: path.name)),
            **manifest.model_dump(
                include={"outcomes", "together", "vector_lengths", "feedback", "horizon_ms"}
            ),
            "fed_headers": {name: headers[name] for name in manifest.feedback},
            "read_earlier_rows": [
                name for name in blend.members if not is_todays or _reads_earlier_rows(model.candidate(name))
            ],
            "fit": fit,
            "outcome_headers": [manifest.headers.get(name, name) for name in manifest.outcomes],
            "portfolio": blend,
            "seeds": list(range(runner.first_seed, runner.first_seed + runner.seeds)),
            "packages": {name: metadata.version(name).partition("+")[0] for name in packages},
        }
    )


def write_for_mlflow(out: Path, described: bundle.Bundle, device: str) -> None:
    """Write the files that make the folder an MLflow model. `device` is the one that fitted it."""
    python = "{}.{}.{}".format(*sys.version_info)
    needs = _requirements(described.packages, device)
    example = _input_example(described)
    mlmodel = {
        "flavors": {"python_function": FLAVOR | {"python_version": python}},
        "signature": _signature(described),
        "saved_input_example_info": EXAMPLE_FILES | {"type": "dataframe", "pandas_orient": "split"},
    }

    files = {
        "MLmodel": dump_yaml(mlmodel),
        EXAMPLE_FILES["artifact_path"]: json.dumps(example),
        EXAMPLE_FILES["serving_input_path"]: json.dumps({"dataframe_split": example}),
        "requirements.txt": "".join(f"{line}\n" for line in needs),
        "python_env.yaml": dump_yaml(
            {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
        ),
        "conda.yaml": dump_yaml(
            {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": needs}]}
        ),
    }
    for name, text in files.items():
        write_atomic(out / name, text.encode())


def _requirements(packages: dict[str, str], device: str) -> list[str]:
    """Return the lines of requirements.txt. tzdata is not pinned, since the newest zone rules are right."""
    lines = []
    for name, version in packages.items():
        if name == "torch" and device == "cpu":
            # On Linux, PyPI's torch brings about 3 GB of CUDA libraries.
            lines.append(f"--extra-index-url {CPU_INDEX}")
            lines.append(f'torch=={version}+cpu; sys_platform == "linux"')
            lines.append(f'torch=={version}; sys_platform != "linux"')
        else:
            lines.append(f"{name}=={version}")
    return [*lines, "tzdata", "mlflow-skinny>=3.1"]


def _signature(described: bundle.Bundle) -> dict[str, str]:
    """Return MLflow's signature. Every input has the type `any`, because MLflow casts to any other.

    An id or a time may come as a number or as text, and only the model knows how to read it.
    """
    is_required = dict.fromkeys(described.spec.shown(), True)
    is_required |= dict.fromkeys([*described.overrides().values(), *described.feed_headers()], False)
    inputs = [{"name": name, "type": "any", "required": required} for name, required in is_required.items()]
    outputs = [{"name": "score", "type": "double", "required": True}]
    return {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs)}


def _input_example(described: bundle.Bundle) -> dict[str, Any]:
    """Return a list of two invented rows in pandas' `split` form, spelt by the spec's reading rules."""
    spec = described.spec
    row: dict[str, object] = {spec.user: "example-user", spec.item: "example-item"}
    if spec.group:
        row.setdefault(spec.group, "example-request")

    # A key may be a context column too. Any of these values is an id, but not every id is such a value.
    for column, header in declared(spec, "context").items():
        length = described.vector_lengths.get(column.name, 0)
        row[header] = _example_cell(column.kind, length, spec.time_format)

    if spec.day:
        row[spec.day] = _example_time(spec.day_format or "%Y%m%d")
    if spec.time_format or spec.time != spec.day:
        row[spec.time] = _example_time(spec.time_format or "seconds")

    second = row | {spec.item: 2 if spec.item in spec.context else "another-example-item"}
    columns = list(dict.fromkeys(spec.shown()))
    return {"columns": columns, "data": [[each[name] for name in columns] for each in (row, second)]}


def _example_cell(kind: Kind, length: int, time_format: str | None) -> object:
    match kind:
        case "category" | "text":
            return "example"
        case "number":
            return 1
        case "time":
            return _example_time(time_format or "seconds")
        case "list":
            return ["example", "another"]
        case "vector":
            return [0.5] * length


def _example_time(form: str) -> int | str:
    if form in MILLISECONDS:
        return round(EXAMPLE_MS / MILLISECONDS[form])

    # The pattern is DuckDB's, which has codes that Python's lacks.
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'")
        [(text,)] = db.execute("SELECT strftime(to_timestamp(?), ?)", [EXAMPLE_MS / 1000, form]).fetchall()
    return str(text)
