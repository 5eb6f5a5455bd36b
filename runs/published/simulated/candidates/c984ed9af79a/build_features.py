"""Category codes and raw numbers, plus the expressions that a scan of history finds."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    tastes = kit.Tastes(history, ctx.schema)
    background = kit.Background(tastes(history), tastes.sizes, history, np.zeros(len(history)))
    score = np.sum(list(background.held_out.values()), axis=0)
    finds = kit.scan(history, ctx.schema, score, ctx.param("finds", 16))

    # A find is a number, which gets a curve, or a cross of categories, which gets codes.
    names = [f"find: {expression}" for expression in finds]
    on_history = kit.compute(list(finds), history)
    crosses = {
        name: kit.Vocabulary(v) for name, v in zip(names, on_history, strict=True) if v.dtype.kind != "f"
    }

    # Scoring needs the earlier rows too, but only the columns that the finds read.
    needed = {"user", "item", "group", "time", "day"}.union(*(expression.columns for expression in finds))
    past = history[sorted(needed)] if finds else history[:1]

    def assemble(rows: pd.DataFrame, found: list[Array]) -> Columns:
        x = tastes(rows)
        for name in ctx.schema.names("number"):
            x[f"raw {name}"] = rows[name].to_numpy()
        for name, values in zip(names, found, strict=True):
            x[name] = crosses[name](values[:, None]) if name in crosses else values
        return x

    def transform(rows: pd.DataFrame) -> Columns:
        return assemble(rows, kit.compute(list(finds), past, rows))

    sizes = tastes.sizes | {name: codes.size for name, codes in crosses.items()}
    findings = tuple(finding for expression, finding in finds.items() if expression.size)
    return Features(assemble(history, on_history), transform, sizes, findings=findings)
