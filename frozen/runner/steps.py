"""What happens inside the sandbox. This is the only module that loads a block or a fitted state."""

import copy
import dataclasses
import json
import sys
import traceback
import types
from pathlib import Path
from typing import Any, TypedDict

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.pandas_compat  # once, and not in every fork

from frozen.contracts import Array, Column, Columns, Context, Features, Schema
from frozen.runner.plan import JobPlan, StepPlan, is_scoring


class _Report(TypedDict, total=False):
    """What `untrusted.Report` reads back, without the cost of importing pydantic in here."""

    read: list[str]
    features: list[str]
    user_level: list[str]
    curve: list[float]
    findings: list[dict[str, Any]]
    shared: dict[str, Any]


def perform(job: JobPlan, step: StepPlan) -> int:
    """The exit code of one step. Its results, or its error, go to the scratch folder."""
    columns = tuple(Column(**column) for column in job["schema"]["columns"])
    schema = Schema(columns, job["schema"]["outcomes"], job["schema"]["time_zone"])
    ctx = Context(schema, job["params"], job["threads"], job["device"], shared=step["shared"])

    try:
        blocks = _load(job["blocks"])
        _seed_libraries(ctx)
        table = _read_table(step["inputs"]["table"])

        work = _score if is_scoring(step) else _fit
        report = work(blocks, table, ctx, step)
        report["read"] = sorted(ctx.read)
        Path("report.json").write_text(json.dumps(report))
    except BaseException as error:
        _write_crash(error)
        return 1
    return 0


def _fit(blocks: types.SimpleNamespace, history: pd.DataFrame, ctx: Context, step: StepPlan) -> _Report:
    features = blocks.build_features(history.copy(deep=False), ctx)
    if not isinstance(features, Features):
        raise TypeError(f"build_features returned {type(features).__name__}, not Features")
    _check(features.train, len(history), "Features.train")

    report = _Report(user_level=list(features.user_level), shared=copy.deepcopy(ctx.shared))
    report["findings"] = [dataclasses.asdict(finding) for finding in features.findings]
    if step["inspect"]:
        report["features"] = _write_features(features.train)

    models = []
    for seed in step["seeds"]:
        ctx._seed = seed
        ctx.drew = False
        ctx.curve = []
        _seed_libraries(ctx)

        model = blocks.build_model(features, ctx)
        loss = blocks.build_loss(ctx)
        models.append(blocks.train(model, loss, features, history.copy(deep=False), ctx))

        curve = [point for point in ctx.curve if np.isfinite(point)]
        report.setdefault("curve", curve[:500])

        numpy_untouched = np.random.random() == np.random.RandomState(ctx._seed).random()
        if numpy_untouched and not ctx.drew and "torch" not in sys.modules:
            break  # nothing was random, so every seed would give this model

    with Path("state.bin").open("wb") as file:
        cloudpickle.dump((features.transform, models), file)
    return report


def _score(blocks: types.SimpleNamespace, rows: pd.DataFrame, ctx: Context, step: StepPlan) -> _Report:
    with Path(step["inputs"]["state"]).open("rb") as file:
        transform, models = cloudpickle.load(file)

    count = len(rows)  # taken first, because a transform may change the rows
    x = transform(rows)
    _check(x, count, "Features.transform")

    report = _Report()
    if step["inspect"]:
        report["features"] = _write_features(x)

    # A fit in which nothing was random has one model, whose scores then stand for every seed.
    scores = np.empty((len(step["seeds"]), count))
    scores[:] = [_vector(blocks.infer(model, x, ctx), count, "infer") for model in models]
    combined = _vector(blocks.combine(scores.copy(), ctx), count, "combine")
    np.vstack([scores, combined]).tofile("scores.bin")
    return report


def _read_table(path: str) -> pd.DataFrame:
    with pa.OSFile(path) as file:
        table = pa.ipc.open_file(file).read_all().to_pandas(self_destruct=True, use_threads=False)
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow has freed
    return table


def _write_crash(error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    in_blocks = [frame for frame in frames if frame.filename.startswith("blocks/")]
    places = [(Path(frame.filename).stem, frame.lineno) for frame in in_blocks[-4:]]
    crash = {"kind": type(error).__name__, "message": str(error)[:2000], "places": places}
    Path("crash.json").write_text(json.dumps(crash))


def _load(sources: dict[str, str]) -> types.SimpleNamespace:
    sys.modules["blocks"] = types.ModuleType("blocks")
    functions = {}
    for name, source in sources.items():
        module = types.ModuleType(f"blocks.{name}")
        sys.modules[module.__name__] = module
        exec(compile(source, f"blocks/{name}.py", "exec"), module.__dict__)
        functions[name] = getattr(module, name)
    return types.SimpleNamespace(**functions)


def _seed_libraries(ctx: Context) -> None:
    np.random.seed(ctx._seed)
    torch = sys.modules.get("torch")
    if torch:
        torch.set_num_threads(ctx.threads)
        torch.manual_seed(ctx._seed)


def _check(x: Columns, rows: int, what: str) -> None:
    if not isinstance(x, dict):
        raise TypeError(f"{what} must give a dict of NumPy arrays, not {type(x).__name__}")
    for name, values in x.items():
        if np.shape(values)[:1] != (rows,) or np.asarray(values).dtype.kind not in "biuf":
            raise ValueError(f"{what}: feature {name!r} must be numeric, with one entry for each row")


def _vector(scores: Any, rows: int, block: str) -> Array:
    values = np.asarray(scores, np.float64)
    if values.shape != (rows,):
        raise ValueError(f"{block} must return one score for each row, not shape {values.shape}")
    return values


def _write_features(x: Columns) -> list[str]:
    """One number for each feature and row, for the probes. A wide feature is folded into one."""
    with Path("features.bin").open("wb") as file:
        for values in x.values():
            wide = np.asarray(values, np.float64).reshape(len(values), -1)
            weights = np.sqrt(np.arange(wide.shape[1]) + 1)
            folded = (np.nan_to_num(wide, posinf=0, neginf=0) * weights).sum(axis=1)
            folded.tofile(file)
    return [str(name) for name in x]
