"""A few epochs of Adam on all of history. The penalty regularises, and the rate falls to zero."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from frozen import kit
from frozen.contracts import SEEN, WORTH, Context, Features

Loss = Callable[[Tensor, pd.DataFrame], Tensor]


def train(model: nn.Module, loss: Loss, features: Features, history: pd.DataFrame, ctx: Context) -> nn.Module:
    rng = np.random.default_rng(ctx.seed)
    epochs, steps = ctx.param("epochs", 4), max(24, len(history) // 16_384)
    # The penalty is a prior on the tables of codes, so it counts for less as history grows.
    decay = ctx.param("l2", 50.0) / len(history)
    groups = [
        {"params": values, "weight_decay": decay if name.startswith("tables") else 1e-5}
        for name, values in model.to(ctx.device).named_parameters()
    ]
    optimiser = torch.optim.Adam(groups, ctx.param("lr", 0.02), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, epochs * steps)
    x = {name: torch.tensor(values, device=ctx.device) for name, values in features.train.items()}
    targets = history.filter(["group", "label", SEEN, WORTH, *ctx.schema.outcomes])
    # Shuffling runs of a list, not rows, lets a pairwise loss find its pairs in one batch.
    runs = kit.runs(history, ["group"])
    for _ in range(epochs):
        order = np.argsort(rng.permutation(len(runs))[runs], kind="stable")
        total = 0.0
        for rows in np.array_split(order, min(steps, len(order))):
            at = torch.tensor(rows, device=ctx.device)
            value = loss(
                model({name: values.index_select(0, at) for name, values in x.items()}), targets.iloc[rows]
            )
            optimiser.zero_grad()
            value.backward()
            optimiser.step()
            schedule.step()
            total += value.item()
        ctx.log(total / steps)
    return model.cpu()
