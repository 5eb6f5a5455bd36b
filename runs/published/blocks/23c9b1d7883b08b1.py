"""A few epochs of Adam on all of history. The penalty regularises, and the rate falls to zero."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from frozen import kit
from frozen.contracts import SEEN, WORTH, Context, Features

Loss = Callable[[Tensor, pd.DataFrame], Tensor]
MAX_STEPS = 80
"""In an epoch. Each step updates every table whole, so a large log gets larger batches."""


def train(model: nn.Module, loss: Loss, features: Features, history: pd.DataFrame, ctx: Context) -> nn.Module:
    rng = np.random.default_rng(ctx.seed)
    epochs, steps = ctx.param("epochs", 4), min(max(24, len(history) // 16_384), MAX_STEPS)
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
    fill_unseen_item(model.cpu(), features)
    return model


def fill_unseen_item(model: nn.Module, features: Features) -> None:
    """No training row has item code 0, so give it the mean of the newest items' vectors."""
    tables = [values.data for name, values in model.named_parameters() if name.startswith("tables")]
    table = dict(zip(features.sizes, tables, strict=False)).get("item")
    if table is not None and len(table) == features.sizes["item"]:
        items = features.train["item"].ravel()
        table[0] = table[torch.tensor(items[kit.newcomers(items)]).long()].mean(0)
