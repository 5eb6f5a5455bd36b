"""LightGBM's settings for small trees that correct another model. With no trees there is no correction."""

from typing import Any

from frozen.contracts import Context, Features


def build_model(features: Features, ctx: Context) -> dict[str, Any]:
    return {
        "num_iterations": ctx.param("trees", 0),
        "num_leaves": ctx.param("leaves", 10),
        "learning_rate": 0.06,
        "min_data_in_leaf": 100,
        "lambda_l2": 50,
        "max_bin": 63,
        "num_threads": ctx.threads,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
