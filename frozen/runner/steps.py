"""What happens inside the sandbox. This is the only module that loads a fitted state."""

import dataclasses
import json
import traceback
from pathlib import Path
from typing import Any, BinaryIO, TypedDict

import cloudpickle
import numpy as np
import numpy.ma
import pandas as pd

from frozen.contracts import Array, Column, Columns, Context, Schema
from frozen.kit.grammar.timeline import HistoryCache
from frozen.runner import pickling, seeding, stream
from frozen.runner.blocks import Blocks, for_blocks
from frozen.runner.fitted import FittedModel
from frozen.runner.formulas import Formulas
from frozen.runner.parts import CachedParts
from frozen.runner.plan import LARGEST_SCORE, JobPlan, StepPlan, is_scoring
from frozen.runner.services import FitServices
from frozen.runner.tables import StoredTable

Pipes = tuple[BinaryIO, BinaryIO]
"""From the other end of a stream, and to it."""
MAX_TRACEBACK = 50_000
HUGE = 1e30
"""Near the end of float32's range. A feature may go beyond it, but the probes' arithmetic may not."""


class _StepReport(TypedDict, total=False):
    """What `untrusted.Report` reads back, without the cost of importing pydantic in here."""

    read: list[str]
    features: list[str]
    user_level: list[str]
    curve: list[float]
    series: dict[int, Any]
    findings: list[dict[str, Any]]
    unexplained: float


def perform(job: JobPlan, step: StepPlan, pipes: Pipes | None = None) -> int:
    """Run one step and return its exit code. Its results, or its error, go to the scratch folder."""
    columns = tuple(Column(**column) for column in job["schema"]["columns"])
    schema = dataclasses.replace(Schema(**job["schema"]), columns=columns)
    ctx = Context(schema, job["params"], job["threads"], job["device"])

    try:
        if "computes" in step:
            _compute_formulas(schema, step)
            return 0
        if pipes and not is_scoring(step):
            stream.relay(schema, step, *pipes)
            return 0

        seeding.seed_lightgbm()
        if pipes:
            _score_stream(job["blocks"], ctx, step, pipes)
            return 0
        report = (_score if is_scoring(step) else _fit)(job["blocks"], ctx, step)
        report["read"] = sorted(ctx.read)
        Path("report.json").write_text(json.dumps(report))
    except BaseException as error:
        _write_crash(error)
        return 1
    return 0


def _fit(sources: dict[str, str], ctx: Context, step: StepPlan) -> _StepReport:
    inputs = step["inputs"]
    history = ctx.schema.mark(StoredTable(Path(inputs["table"])).frame())
    if step.get("is_sample"):
        history.attrs["sample"] = True

    # A mapping of its own, so that no edit that a block makes to history reaches a formula.
    formulas = Formulas(StoredTable(Path(inputs.get("whole", inputs["table"]))), ctx.schema)
    parts = CachedParts(Path(inputs["parts"]) if "parts" in inputs else None, step.get("leaves_parts", False))
    blocks = Blocks(sources, ctx, FitServices(sources, history, formulas, parts))

    features = blocks.build_features(history)
    report = _StepReport(user_level=list(features.user_level), unexplained=float(features.unexplained))
    report["findings"] = [dataclasses.asdict(finding) for finding in features.findings]
    if step["inspect"]:
        report["features"] = _write_features(features.train)

    models = blocks.train(features, history, step["seeds"])
    report["curve"], report["series"] = blocks.curve, blocks.series
    with Path("state.bin").open("wb") as file:
        formulas.save(file)
        pickling.dump(models, file)
    return report


def _compute_formulas(schema: Schema, step: StepPlan) -> None:
    folder = Path(step["inputs"]["table"])
    tables = {
        Path(name): _variants(schema.mark(StoredTable(folder / name).frame()), count)
        for name, count in step["computes"].items()
    }
    feed = StoredTable(Path(step["inputs"]["feed"])).frame() if "feed" in step["inputs"] else None
    Formulas.load(Path(step["inputs"]["state"]), schema).write_columns(tables, feed)


def _score(sources: dict[str, str], ctx: Context, step: StepPlan) -> _StepReport:
    inputs, blocks = step["inputs"], Blocks(sources, ctx)
    table = StoredTable(Path(inputs["table"]))
    table.columns |= StoredTable(Path(inputs["columns"])).columns
    rows, models = ctx.schema.mark(for_blocks(table.frame())), _load_models(Path(inputs["state"]))

    if "variants" in step:
        _score_variants(blocks, models, rows, step).tofile("scores.bin")
        return _StepReport()

    scores, x = blocks.score(models, rows, step["seeds"])
    _check_finite(scores, x)
    scores.tofile("scores.bin")
    return _StepReport(features=_write_features(x)) if step["inspect"] else _StepReport()


def _score_stream(sources: dict[str, str], ctx: Context, step: StepPlan, pipes: Pipes) -> None:
    blocks = Blocks(sources, ctx)
    models = _load_models(Path(step["inputs"]["state"]))

    def score(rows: pd.DataFrame) -> Array:
        scores, x = blocks.score(models, ctx.schema.mark(rows), step["seeds"])
        _check_finite(scores, x)
        return scores

    with HistoryCache(size=2).in_use():
        stream.answer(score, *pipes)


def _load_models(state: Path) -> list[FittedModel]:
    with state.open("rb") as file:
        file.seek(StoredTable(state).end)
        models = []
        while file.peek(1):  # seeds that were fitted apart lie end to end
            models += cloudpickle.load(file)
    return models


def _check_finite(scores: Array, x: Columns) -> None:
    """Raise an error that names the likely cause of any score that is not a finite number."""
    has_failed = ~(np.abs(scores) < LARGEST_SCORE).all(axis=0)
    if not has_failed.any():
        return

    magnitudes = {name: np.abs(np.asarray(values)[has_failed], dtype=float) for name, values in x.items()}
    odd = [repr(name) for name, values in magnitudes.items() if not (values < HUGE).all()]
    message = "some scores are NaN or infinite"
    if odd:
        message += f", in rows where these features are NaN, infinite or huge: {', '.join(odd)}"
    raise ValueError(message)


def _score_variants(blocks: Blocks, models: list[FittedModel], rows: pd.DataFrame, step: StepPlan) -> Array:
    with HistoryCache(size=2).in_use():
        return np.hstack(
            [blocks.score(models, table, step["seeds"])[0] for table in _variants(rows, step["variants"])]
        )


def _variants(rows: pd.DataFrame, count: int) -> list[pd.DataFrame]:
    size = len(rows) // count
    return [rows[at * size : (at + 1) * size].reset_index(drop=True) for at in range(count)]


def _write_crash(error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    in_blocks = [frame for frame in frames if frame.filename.startswith("blocks/")]
    places = [(Path(frame.filename).stem, frame.lineno) for frame in in_blocks[-4:]]
    crash = {"kind": type(error).__name__, "message": str(error)[:2000], "places": places}
    # The harness's own frames would only hide the blocks'.
    start = error.__traceback__
    while in_blocks and start and not start.tb_frame.f_code.co_filename.startswith("blocks/"):
        start = start.tb_next
    crash["whole"] = "".join(traceback.format_exception(type(error), error, start))[-MAX_TRACEBACK:]
    Path("crash.json").write_text(json.dumps(crash))


def _write_features(x: Columns) -> list[str]:
    """Write one number for each feature and row, for the probes, and return the features' names."""
    with Path("features.bin").open("wb") as file:
        for values in x.values():
            wide = np.asarray(values, np.float64).reshape(len(values), -1)
            # A wide feature is folded into one number.
            weights = np.sqrt(np.arange(wide.shape[1]) + 1)
            folded = (np.nan_to_num(wide, posinf=0, neginf=0).clip(-HUGE, HUGE) * weights).sum(axis=1)
            folded.tofile(file)
    return [str(name) for name in x]
