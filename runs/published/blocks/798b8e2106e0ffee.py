"""LightGBM's settings for the trees that correct the additive model, and for those that stand alone."""

from typing import Any

from frozen.contracts import Context, Features


def build_model(features: Features, ctx: Context) -> dict[str, Any]:
    share = ctx.param("share", 0.35)  # of the trees that stand alone
    corrections, trees = ctx.param("corrections", 200), ctx.param("trees", 300)  # at most

    # A side with no share of the blend needs no trees.
    if share >= 1:
        corrections = 0
    if share <= 0:
        trees = 0

    common = {
        "recency": ctx.param("recency", 0.0),  # how often a row's weight halves across history
        "trials": ctx.param("trials", 0),  # further settings to try, of which the best three are averaged
        "objective": "none",
        "min_data_in_leaf": 80,
        "lambda_l2": 30,
        "cat_smooth": 30,
        "cat_l2": 30,
        "max_bin": 63,
        "bin_construct_sample_cnt": 30_000,
        "feature_pre_filter": False,
        "num_threads": ctx.threads,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    small = {"num_iterations": corrections, "num_leaves": 10, "learning_rate": 0.16}
    large = {"num_iterations": trees, "num_leaves": ctx.param("leaves", 16), "learning_rate": 0.2}
    return {"share": share, "corrections": common | small, "forest": common | large}
