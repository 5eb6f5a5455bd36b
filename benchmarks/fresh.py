"""What `feedback` costs and gains on the tutorial's shop, and its export's speed on one core."""

import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import assay
from benchmarks import released, serving
from benchmarks.meter import Row
from frozen.data.presets.simulators import shop
from frozen.files import dump_yaml
from frozen.paths import CODE
from frozen.records.final import Final

BATCH_ROWS, TURNS = 10_000, 12


def fresh() -> Iterator[Row]:
    logs = released.scratch() / "shop"
    specs = _write_shop(logs)
    (_, without), (home, cost) = (released.default_run(CODE, str(spec)) for spec in specs)
    ratio = cost.seconds / without.seconds
    yield "A default run with `feedback`", f"{ratio:.2f} times: {cost}, against {without}", "1.5 times"
    [file] = home.glob("runs/*/final.json")
    gain = Final.model_validate_json(file.read_bytes()).feedback_gain
    assert gain
    yield "Its `feedback_gain`", f"{gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})", "above 0"

    whole, single = (_time(serving.export(home, *flags), logs) for flags in ((), ("--single",)))
    yield serving.row("`score` on 50 rows, the default portfolio: median", whole["median"], 5, "ms")
    yield serving.row("The same: 99th percentile", whole["slowest"], 15, "ms")
    yield serving.row("The same with `--single`: median", single["median"], 2, "ms")
    yield serving.row("`assay.load` with `--single`", single["load"], 1, "s")
    flat = f"{whole['middle_mb']:.0f} MB after half of them, and {whole['end_mb']:.0f} MB at the end"
    yield (
        f"`observe`, in batches of {BATCH_ROWS:,}",
        f"{whole['rate']:,.0f} rows a second; {flat}",
        "50,000, flat",
    )


def _write_shop(folder: Path) -> list[Path]:
    """Write the shop with a query and titles as text, and return its spec without and with `feedback`."""
    shop.write(folder, has_sessions=True)
    log, products = (pd.read_csv(folder / name) for name in ("impressions.csv", "products.csv"))
    log.assign(query=log["page"] + " shoes").to_csv(folder / "impressions.csv", index=False)
    products.assign(title=products["brand"] + " " + products["kind"]).to_csv(
        folder / "products.csv", index=False
    )

    spec = json.loads(json.dumps({"name": "shop"} | shop.spec(folder), default=str))
    spec["context"] |= {"session_id": "category", "query": "text"}
    spec["items"]["columns"]["title"] = "text"
    for name, more in (("stale", {}), ("fresh", {"feedback": {"clicked": "30s"}})):
        (folder / f"{name}.yaml").write_text(dump_yaml(spec | more))
    return [folder / "stale.yaml", folder / "fresh.yaml"]


def _time(export: Path, logs: Path) -> dict[str, float]:
    with serving.on_one_core():
        command = [sys.executable, "-c", TIMER, str(export), str(logs)]
        found: dict[str, float] = json.loads(subprocess.check_output(command, cwd=CODE))
    return found


TIMER = """
import json, sys, time
began = time.perf_counter()
import assay
model = assay.load(sys.argv[1])
found = {"load": time.perf_counter() - began}
from benchmarks import fresh
print(json.dumps(found | fresh.timings(model, sys.argv[2])))
"""


def timings(model: assay.Model, logs: str) -> dict[str, float]:
    warnings.simplefilter("ignore")
    log, seconds = pd.read_csv(Path(logs, "impressions.csv")), []
    of_a_request = ["request_id", "session_id", "customer_id", "shown_at", "query"]
    for start in range(len(log) - serving.LIST_ROWS * serving.LISTS, len(log), serving.LIST_ROWS):
        shown = log.iloc[start : start + serving.LIST_ROWS]
        shown = shown.assign(**shown[of_a_request].iloc[0])
        began = time.perf_counter()
        model.score(shown)
        seconds.append(time.perf_counter() - began)

    # The same log again and again, each time later, with new requests and sessions.
    busy, megabytes = 0.0, []
    for turn in range(1, TURNS + 1):
        later = log.assign(**{name: log[name] + f"-{turn}" for name in of_a_request[:2]})
        later["shown_at"] = pd.to_datetime(log["shown_at"]) + pd.Timedelta(days=turn * shop.DAYS)
        began = time.perf_counter()
        for start in range(0, len(later), BATCH_ROWS):
            model.observe(later.iloc[start : start + BATCH_ROWS])
        busy += time.perf_counter() - began
        megabytes.append(psutil.Process(os.getpid()).memory_info().rss / 1e6)

    median, slowest = np.percentile(seconds, [50, 99]) * 1000
    memory = {"middle_mb": megabytes[TURNS // 2 - 1], "end_mb": megabytes[-1]}
    return {"median": median, "slowest": slowest, "rate": TURNS * len(log) / busy} | memory
