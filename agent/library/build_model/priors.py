"""A linear model is its priors: how far each field's weights may stray from zero."""

from frozen.contracts import Context, Features


def build_model(features: Features, ctx: Context) -> dict[str, float]:
    priors = {name: 0.3 if size > 200 or " x " in name else 0.5 for name, size in features.sizes.items()}
    return priors | {"user": 0.9, "item": 0.5}
