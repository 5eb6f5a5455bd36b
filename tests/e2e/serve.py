"""What a service does with two exports: `python serve.py ROWS OUT EXPORT OTHER`. It has no workspace."""

import json
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import assay

rows, out, *folders = sys.argv[1:]
frame = pd.read_csv(rows)
np.random.seed(7)
models = [assay.load(folder) for folder in folders]
with warnings.catch_warnings(action="error"), ThreadPoolExecutor(4) as pool:
    first, other, *again = pool.map(lambda model: model.score(frame), models * 3)
with warnings.catch_warnings(record=True, action="always") as caught:
    models[0].score(frame.assign(shelf="aisle " + frame["shelf"].astype(str)))

found = {
    "scores": first.tolist(),
    "other": other.tolist(),
    "repeats": all(np.array_equal(*pair) for pair in zip([first, other] * 2, again, strict=True)),
    "warnings": [str(each.message) for each in caught],
    "imported": sorted({"torch", "frozen", "agent", "blocks", "dvc"} & set(sys.modules)),
    "kept_seed": np.random.random() == np.random.RandomState(7).random(),
}
Path(out).write_text(json.dumps(found))
