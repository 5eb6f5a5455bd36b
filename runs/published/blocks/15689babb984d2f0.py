"""A linear model is its priors: how far each field's weights may stray from zero. None learns it."""

from frozen.contracts import Context, Features


def build_model(features: Features, ctx: Context) -> dict[str, float | None]:
    cross = ctx.param("cross_sd", 0.25)
    priors: dict[str, float | None] = {}
    # Fields with few codes come first, so that each sweep fits the broad effects before the narrow.
    for name, size in sorted(features.sizes.items(), key=lambda field: field[1]):
        # Large fields overlap (an item and its maker), and learning all their priors shrinks too hard.
        priors[name] = cross if name.startswith("user x ") else 0.2 if size > 200 else None
    return priors | {"user": ctx.param("user_sd", 1.2), "item": None}
