"""For a `train` that returns the scoring function itself."""

from collections.abc import Callable

from frozen.contracts import Array, Columns, Context


def infer(model: Callable[[Columns], Array], x: Columns, ctx: Context) -> Array:
    return model(x)
