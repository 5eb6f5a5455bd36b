"""The hash by which a test window is recognised in another freeze of the same log."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from frozen.data.dataset.eval_sets import eval_set
from frozen.data.read.order import ordered
from frozen.data.read.sql import Database
from frozen.data.spec.cuts import between
from frozen.data.spec.spec import Spec
from frozen.records.manifest import Window


def test_key(db: Database, spec: Spec, test: Window, out: Path) -> str:
    """Return a hash of the test rows' user, item and time, which does not depend on file order."""
    columns = ["user", "item", "time"]
    batches = pq.ParquetFile(out / eval_set("test").rows_file).iter_batches(columns=columns)
    if spec.masks_times():
        # From the times as logged, or `time_is` or `position` would make a seen test window look new.
        unmasked = spec.model_copy(update={"time_is": "shown", "position": None})
        as_logged = ordered(unmasked, "log", between(test.start, test.end))
        batches = (batch.select(columns) for batch in db.sql(as_logged).to_arrow_reader())

    digest = hashlib.sha256()
    for batch in batches:
        digest.update(np.column_stack(batch.columns).astype("<i8").tobytes())
    return digest.hexdigest()
