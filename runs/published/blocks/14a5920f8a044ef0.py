"""LightGBM's settings: small, random trees, because the signal is faint."""

from typing import Any

from frozen.contracts import Context, Features


def build_model(features: Features, ctx: Context) -> dict[str, Any]:
    return {
        "num_iterations": ctx.param("trees", 70),
        "learning_rate": ctx.param("lr", 0.1),
        "num_leaves": ctx.param("leaves", 12),
        "min_data_in_leaf": 50,
        "lambda_l2": ctx.param("l2", 10.0),
        "feature_fraction": 0.5,
        "bagging_fraction": 0.5,
        "bagging_freq": 1,
        "max_bin": 63,
        "bin_construct_sample_cnt": 30_000,
        "seed": ctx.seed,
        "num_threads": ctx.threads,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
