"""The log loss of each row, by LightGBM's name for it."""

from frozen.contracts import Context


def build_loss(ctx: Context) -> str:
    return "binary"
