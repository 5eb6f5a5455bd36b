"""frozen/serving/predict.py for Assay 0.1.0, which had none. It runs on that version's frozen/."""

import json
import sys
from pathlib import Path

from frozen.data.tables import read_rows
from frozen.outcome import Refused
from frozen.scoring.portfolio import Blend

from frozen import paths
from frozen.candidate import Candidate
from frozen.contracts import Column, Schema
from frozen.data.presets import resolve
from frozen.errors import AssayError
from frozen.params import Runner
from frozen.runner.job import Job
from frozen.scoring import submission

request = json.load(sys.stdin)
run, blend = Path(request["run"]), Blend(**request["portfolio"])
columns = (Column(each["name"], each["kind"], each["source"]) for each in request["columns"])
schema = Schema(tuple(columns), request["outcomes"])
runner = Runner(**request["runner"])

try:
    rows, ids = read_rows(resolve(request["dataset"], paths.home()), Path(request["rows"]))
    scores = {}
    for name in blend.members:
        with Job(
            Candidate.load(run / "candidates" / name), schema, runner, request["log_rows"] + len(rows)
        ) as job:
            step = job.score(run / "models" / f"{name}.bin", rows)
            job.run()
            scores[name] = step.prediction().scores
    submission.write(
        Path(request["out"]), request["header"], ids, blend.fuse(scores, rows["group"].to_numpy())
    )
except Refused as refused:
    sys.exit(f"assay: the portfolio member {name} failed: {refused.refusal.reason}")
except (AssayError, OSError) as error:
    sys.exit(f"assay: {error}")
print(len(rows))
