"""What happens inside the sandbox. This is the only module that loads a block or a fitted state."""

import json
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.pandas_compat  # once, and not in every fork

from frozen.contracts import Array, Column, Columns, Context, Features, Schema


def perform(job: dict[str, Any], step: dict[str, Any]) -> int:
    """Run one step. Its results, or its error, go to the scratch folder."""
    schema = Schema(tuple(Column(**c) for c in job["schema"]["columns"]), job["schema"]["outcomes"])
    ctx = Context(schema, job["params"], job["threads"], job["device"])
    try:
        blocks = _load(job["blocks"])
        _seed_libraries(ctx)
        with pa.OSFile(step["inputs"]["table"]) as file:
            table = pa.ipc.open_file(file).read_all().to_pandas(self_destruct=True, use_threads=False)
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow has freed
        report = (_score if "state" in step["inputs"] else _fit)(blocks, table, ctx, step)
        Path("report.json").write_text(json.dumps({**report, "read": sorted(ctx.read)}))
    except BaseException as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith("blocks/")]
        crash = {"kind": type(error).__name__, "message": str(error)[:2000]}
        places = [(Path(frame.filename).stem, frame.lineno) for frame in frames[-4:]]
        Path("crash.json").write_text(json.dumps({**crash, "places": places}))
        return 1
    return 0


def _fit(blocks: Any, history: pd.DataFrame, ctx: Context, step: dict[str, Any]) -> dict[str, Any]:
    features = blocks.build_features(history.copy(deep=False), ctx)
    if not isinstance(features, Features):
        raise TypeError(f"build_features returned {type(features).__name__}, not Features")
    _check(features.train, len(history), "Features.train")
    report: dict[str, Any] = {"user_level": list(features.user_level)}
    if step["inspect"]:
        report["features"] = _write_features(features.train)
    models: list[Any] = []
    for ctx._seed in step["seeds"]:
        ctx.drew, ctx.curve = False, []
        _seed_libraries(ctx)
        model, loss = blocks.build_model(features, ctx), blocks.build_loss(ctx)
        models.append(blocks.train(model, loss, features, history.copy(deep=False), ctx))
        report.setdefault("curve", [point for point in ctx.curve if np.isfinite(point)][:500])
        untouched = np.random.random() == np.random.RandomState(ctx._seed).random()
        if untouched and not ctx.drew and "torch" not in sys.modules:
            break  # nothing was random, so every seed would give this model
    with Path("state.bin").open("wb") as file:
        cloudpickle.dump((features.transform, models), file)
    return report


def _score(blocks: Any, rows: pd.DataFrame, ctx: Context, step: dict[str, Any]) -> dict[str, Any]:
    with Path(step["inputs"]["state"]).open("rb") as file:
        transform, models = cloudpickle.load(file)
    count, x = len(rows), transform(rows)
    _check(x, count, "Features.transform")
    report = {"features": _write_features(x)} if step["inspect"] else {}
    scores = np.empty((len(step["seeds"]), count))
    scores[:] = [_vector(blocks.infer(model, x, ctx), count, "infer") for model in models]
    combined = _vector(blocks.combine(scores.copy(), ctx), count, "combine")
    np.vstack([scores, combined]).tofile("scores.bin")
    return report


def _load(sources: dict[str, str]) -> types.SimpleNamespace:
    sys.modules["blocks"] = types.ModuleType("blocks")
    functions = {}
    for name, source in sources.items():
        module = sys.modules[f"blocks.{name}"] = types.ModuleType(f"blocks.{name}")
        exec(compile(source, f"blocks/{name}.py", "exec"), module.__dict__)
        functions[name] = getattr(module, name)
    return types.SimpleNamespace(**functions)


def _seed_libraries(ctx: Context) -> None:
    np.random.seed(ctx._seed)
    if torch := sys.modules.get("torch"):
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
            (np.nan_to_num(wide, posinf=0, neginf=0) * weights).sum(axis=1).tofile(file)
    return [str(name) for name in x]
