"""One of LightGBM's own objectives: lambdarank, rank_xendcg or binary."""

from frozen.contracts import Context


def build_loss(ctx: Context) -> str:
    return ctx.param("loss", "lambdarank")
