"""BCE, within-list BPR or LambdaRank on a network's first output."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from frozen import kit
from frozen.contracts import Context


def build_loss(ctx: Context) -> Callable[[Tensor, pd.DataFrame], Tensor]:
    kind = ctx.param("loss", "bce")
    rng = np.random.default_rng(ctx.seed)

    def bce(out: Tensor, batch: pd.DataFrame) -> Tensor:
        target, weight = map(out.new_tensor, kit.targets(batch))
        return binary_cross_entropy_with_logits(out[:, 0], target, weight)

    def pairwise(out: Tensor, batch: pd.DataFrame) -> Tensor:
        group, scores = batch["group"].to_numpy(), out[:, 0]
        up, down = kit.pairs(group, batch["label"].to_numpy(), rng, draws=4)
        weight = kit.pair_weights(batch, up, down)
        if kind == "lambdarank":  # weigh a pair by what swapping it would do to DCG
            discount = 1 / np.log2(2 + kit.ranks(group, scores.numpy(force=True)))
            weight *= np.abs(discount[up] - discount[down])
        losses = softplus(scores[torch.as_tensor(down)] - scores[torch.as_tensor(up)])
        return (losses * out.new_tensor(weight / (weight.sum() or 1))).sum()

    return {"bce": bce, "bpr": pairwise, "lambdarank": pairwise}[kind]
