"""Category codes, session counts, and crosses of the user with each column that has few values."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Role, Schema

FEW_VALUES = 200


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    # A user's own columns are the same all along a list, so alone they rank nothing.
    schema = Schema(tuple(c for c in ctx.schema.columns if c.source != "user"), {})
    fields = kit.Fields(history, schema)
    fine = kit.Fields(history, Schema(tuple(c for c in schema.columns if c.kind == "number"), {}), 64)
    few = [name for name in schema.names() if fields.sizes[name] <= FEW_VALUES]
    crossed = few if ctx.param("crosses", True) else []
    with_sessions = ctx.param("sessions", False)

    def values(rows: pd.DataFrame) -> Columns:
        x = fields(rows) | {f"fine {k}": v for k, v in fine(rows).items() if k in schema.names()}
        if with_sessions:
            x |= {name: kit.octaves(counts) for name, counts in kit.sessions(rows).items()}
        return x | {f"user x {name}": kit.cross(x["user"], x[name]) for name in crossed}

    codes = {name: kit.Vocabulary(column) for name, column in values(history).items()}

    def transform(rows: pd.DataFrame) -> Columns:
        numbers = {f"raw {name}": rows[name].to_numpy(np.float32) for name in schema.names("number")}
        return {name: codes[name](column) for name, column in values(rows).items()} | numbers

    sizes = {name: vocabulary.size for name, vocabulary in codes.items()}
    roles = {f"user x {name}": Role.USER_CROSS for name in crossed}
    return Features(transform(history), transform, sizes, roles=roles)
