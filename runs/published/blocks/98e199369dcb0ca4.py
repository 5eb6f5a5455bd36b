"""Category codes for the user, the item and every context and item column."""

import pandas as pd

from frozen import kit
from frozen.contracts import Context, Features, Schema


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    sources = ctx.param("sources", ["context", "item"])
    columns = tuple(column for column in ctx.schema.columns if column.source in sources)
    fields = kit.Fields(history, Schema(columns, {}), ctx.param("buckets", 10))
    return Features(fields(history), fields, fields.sizes, user_level=("user",))
