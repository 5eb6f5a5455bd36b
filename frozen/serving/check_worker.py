"""Serve some rows from an exported folder, inside the sandbox: `python check_worker.py EXPORT STAGE`.

So `assay export` measures the very code that will be served, and runs none of it with the user's rights.
STAGE holds rows.csv and plan.npy. That has each row's request (-1 for none), its user, its list's number in
time, and 1 if that list is to be scored while observing. The rows of scores.bin are those of the whole file,
of each request alone, of each with its user's earlier rows, the seconds, and those while observing.
"""

import json
import runpy
import sys
import time
import warnings
from pathlib import Path

RECENT_ROWS = 200
LIMITS = (Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
"""DuckDB will not start unless it can read the machine's limits."""


def main(export: Path, stage: Path) -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from frozen.runner import jail

    del sys.path[0]
    jail.die_with_parent()
    if jail.level() == jail.CONFINED:
        jail.confine([export, *filter(Path.exists, LIMITS)], stage, gpu=False)

    import numpy as np
    import pandas as pd

    warnings.simplefilter("ignore")
    model = runpy.run_path(str(export / "code/assay_model.py"))["load"](export)
    rows = pd.read_csv(stage / "rows.csv", low_memory=False)
    # As text where pandas would misread: a decimal comma, or long ids that a gap has turned into floats.
    described = json.loads((export / "export.json").read_bytes())
    has_commas = described["spec"].get("decimal") == ","
    floats = rows.select_dtypes(float)
    misread = [name for name in floats if has_commas or floats[name].abs().max() > 2**53]
    if misread:
        rows[misread] = pd.read_csv(stage / "rows.csv", usecols=misread, dtype=str)[misread]
    request, user, in_time, is_sampled = np.load(stage / "plan.npy")

    found = np.zeros((5, len(rows)))
    found[0] = model.score(rows, rows if described.get("feedback") else None)
    for number in range(request.max() + 1):
        shown = np.flatnonzero(request == number)
        is_earlier = (user == user[shown[0]]) & (request >= 0) & (request < number)
        earlier = np.flatnonzero(is_earlier)[-RECENT_ROWS:]
        frame, began = rows.iloc[shown], time.perf_counter()
        found[1:3, shown] = model.score(frame)
        found[3, shown] = time.perf_counter() - began
        if len(earlier):
            found[2, shown] = model.score(frame, rows.iloc[earlier])

    observed = 0
    for number in np.unique(in_time[is_sampled > 0]):
        model.observe(rows[(observed <= in_time) & (in_time < number)])
        found[4, in_time == number], observed = model.score(rows[in_time == number]), number
    found.tofile(stage / "scores.bin")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
