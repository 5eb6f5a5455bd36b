"""BCE on the label, plus `auxiliary` times BCE on whether each numeric outcome is above its mean."""

from collections.abc import Callable

import pandas as pd
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from frozen import kit
from frozen.contracts import Context


def build_loss(ctx: Context) -> Callable[[Tensor, pd.DataFrame], Tensor]:
    weight = ctx.param("auxiliary", 0.0)
    outcomes = [name for name, kind in ctx.schema.outcomes.items() if kind == "number"]

    def loss(out: Tensor, batch: pd.DataFrame) -> Tensor:
        target, counts = map(out.new_tensor, kit.targets(batch))
        main = bce(out[:, 0], target, counts)
        if not (weight and outcomes):
            return main
        high = batch[outcomes] > batch[outcomes].mean()
        return main + weight * bce(out[:, 1:], out.new_tensor(high.to_numpy()))

    return loss
