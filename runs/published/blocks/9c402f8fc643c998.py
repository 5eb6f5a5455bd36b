"""A linear model's priors: the sd of each field's weights, or None to learn it."""

from frozen.contracts import Context, Features, Role

MANY_CODES = 200


def build_model(features: Features, ctx: Context) -> dict[str, float | None]:
    cross_sd, crosses = ctx.param("cross_sd", 0.25), features.names(Role.USER_CROSS)
    priors: dict[str, float | None] = {}
    # Fields with few codes come first, so that each sweep fits the broad effects before the narrow.
    for name, size in sorted(features.sizes.items(), key=lambda field: field[1]):
        if name in crosses:
            priors[name] = cross_sd
        elif size > MANY_CODES:
            # Large fields overlap (an item and its maker), and learning all their priors shrinks too hard.
            priors[name] = 0.2
        else:
            priors[name] = None
    return priors | {"user": ctx.param("user_sd", 1.2), "item": None}
