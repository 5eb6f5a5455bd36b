"""The scores of a model that is a function, as some `train` blocks return."""

from collections.abc import Callable

from frozen.contracts import Array, Columns, Context


def infer(model: Callable[[Columns], Array], x: Columns, ctx: Context) -> Array:
    return model(x)
