"""Category codes, session counts, and crosses of the user with each small column."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    fields = kit.Fields(history, ctx.schema, ctx.param("buckets", 20))
    small = [c.name for c in ctx.schema.columns if c.source != "user" and fields.sizes[c.name] <= 200]
    crossed = [("user", name) for name in small] if ctx.param("crosses", True) else []
    counted = ctx.param("sessions", False)

    def values(rows: pd.DataFrame) -> Columns:
        x = fields(rows)
        if counted:
            x |= {
                f"session {k}": 1 + np.log2(1 + v[:, None]).astype(int) for k, v in kit.sessions(rows).items()
            }
        return x | {f"{a} x {b}": kit.cross(x[a], x[b]) for a, b in crossed}

    train = values(history)
    codes = {name: kit.Vocabulary(column) for name, column in train.items()}

    def encode(x: Columns) -> Columns:
        return {name: codes[name](column) for name, column in x.items()}

    return Features(encode(train), lambda rows: encode(values(rows)), {k: v.size for k, v in codes.items()})
