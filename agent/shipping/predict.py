"""Score new rows with a fitted portfolio, in the sandbox and under the code that fitted it."""

import csv
import dataclasses
import json
import os
import subprocess
import sys
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agent.shipping.trained import Trained
from agent.workspace.history import pinned_code
from frozen import scratch
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.feed import feed_columns
from frozen.data.spec import saved_spec
from frozen.data.spec.spec import Spec
from frozen.errors import ERROR_PREFIX, AssayError

SCRIPT = "frozen/serving/predict.py"
SCRIPT_FOR_0_1_0 = Path(__file__).parent / "scripts/predict_0_1_0.py"


class Predicted(NamedTuple):
    rows: int
    notices: list[str]


def predict(model: Trained, rows: Path, out: Path, keep: list[str]) -> Predicted:
    """Write the scores of `rows` to `out`, and after them the columns in `keep`."""
    keep = [name for name in dict.fromkeys(keep) if name not in _header(model)]
    texts = []
    if keep:
        from frozen.data.freeze.rows import read_texts  # DuckDB is slow to import

        texts = read_texts(model.spec, rows, keep)

    with model.output(out, rows).table(_is_of_scores) as file:
        scored = _score(model, rows, file, model.spec, model.dataset)
        if keep:
            _append(file, [tuple(keep), *texts])
    return scored


def on_test_window(
    model: Trained, spec: Spec, dataset: str, data: Dataset, since: date, only: Array | slice = slice(None)
) -> Array:
    """Return the model's scores for the test rows of other data, which `spec` reads by its rules.

    Rows outside `only` are not shown to it, so that none of its history counts twice, and they score 0.
    A model with feedback is fed every row `since` its history ended.
    """
    import pandas as pd

    from frozen.data.freeze.window_rows import write_rows

    test_ids = data.ids("test")["row_id"].to_numpy()
    with scratch.folder("rows") as folder:
        rows, out = folder / "rows.csv", folder / "scores.csv"
        if write_rows(spec, "test", rows) != len(test_ids):
            raise AssayError(
                f"the reading rules of {model.name} give other rows than those of {data.manifest.name}"
            )
        if len(test_ids[only]) < len(test_ids):
            cells = pd.read_csv(rows, dtype=str, keep_default_na=False)
            cells[cells.iloc[:, 0].astype(int).isin(test_ids[only])].to_csv(rows, index=False)
        as_written = {"header": None, "separator": ",", "quote": '"', "encoding": "utf-8"}
        sides = {name: spec.side_reading(name) for name in spec.sides()}
        _score(
            model,
            rows,
            out,
            spec.with_sides(sides).model_copy(update=as_written),
            dataset,
            _feed(model, data, since, only, folder),
        )
        row_id = pd.read_csv(rows, usecols=[0]).iloc[:, 0].to_numpy()
        scores = pd.read_csv(out).iloc[:, -1].to_numpy()

    by_row_id = np.zeros(len(test_ids))
    by_row_id[row_id] = scores
    return np.asarray(by_row_id[test_ids])


def _feed(model: Trained, data: Dataset, since: date, only: Array | slice, folder: Path) -> Path | None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not model.manifest.feedback:
        return None
    if not {*feed_columns(model.manifest)} <= {*feed_columns(data.manifest)}:
        raise AssayError(
            f"{model.name} needs fresh outcomes or columns that {data.manifest.name} does not declare"
        )
    fed = data.feed("test")
    window = fed.slice(len(fed) - data.manifest.windows["test"].rows)
    fed = pa.concat_tables([data.lead_in("test", since), window.take(np.arange(len(window))[only])])
    pq.write_table(fed, folder / "feed.parquet")
    return folder / "feed.parquet"


def _score(
    model: Trained, rows: Path, out: Path, spec: Spec, dataset: str, feed: Path | None = None
) -> Predicted:
    request = _request(model) | {"rows": str(rows), "out": str(out), "dataset": dataset}
    request["feed"] = feed and str(feed)
    request["spec"] = saved_spec.written(spec, str)
    with pinned_code(model.home, model.pins, model.commit) as code:
        script = code / SCRIPT if (code / SCRIPT).exists() else SCRIPT_FOR_0_1_0
        environment = os.environ | {"PYTHONPATH": str(code), "ASSAY_HOME": str(model.home)}
        # -P keeps the script's own folder off the path, so that `frozen` is found in `code` alone.
        command = [sys.executable, "-P", str(script)]
        done = subprocess.run(
            command, input=json.dumps(request), capture_output=True, text=True, env=environment
        )

    if done.returncode:
        _, _, message = done.stderr.partition(ERROR_PREFIX)
        raise AssayError(
            message.strip() or f"scoring ended with status {done.returncode}: {done.stderr[-500:]}"
        )
    *notices, count = done.stdout.splitlines()
    return Predicted(int(count), notices)


def _request(model: Trained) -> dict[str, object]:
    """Return what `Request` in the script takes, in any version."""
    manifest = model.manifest
    return {
        "run": str(model.folder),
        "header": _header(model),
        "columns": [dataclasses.asdict(column) for column in manifest.columns],
        **manifest.model_dump(
            include={"outcomes", "time_zone", "together", "k", "vector_lengths", "feedback"}
        ),
        "log_rows": manifest.rows,
        "runner": model.runner.written(),
        "portfolio": model.portfolio.model_dump(),
    }


def _header(model: Trained) -> list[str]:
    return ["row_id", model.manifest.user_column, model.manifest.item_column, "score"]


def _is_of_scores(header: list[str]) -> bool:
    return header[:1] == ["row_id"] and header[3:4] == ["score"]


def _append(path: Path, columns: list[tuple[str | None, ...]]) -> None:
    with path.open(newline="", encoding="utf-8") as file:
        lines = list(csv.reader(file))
    with path.open("w", newline="", encoding="utf-8") as file:
        wider = ([*line, *more] for line, more in zip(lines, columns, strict=True))
        csv.writer(file, lineterminator="\n").writerows(wider)
