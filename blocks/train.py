"""Adam, stopped on the latest part of history, then one more epoch that includes that part."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from frozen import kit
from frozen.contracts import Array, Context, Features

Loss = Callable[[Tensor, pd.DataFrame], Tensor]


def train(model: nn.Module, loss: Loss, features: Features, history: pd.DataFrame, ctx: Context) -> nn.Module:
    rng = np.random.default_rng(ctx.seed)
    model.to(ctx.device)
    rate, decay = ctx.param("lr", 0.003), ctx.param("l2", 1e-4)
    optimiser = torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)
    targets = history[["group", "label", *ctx.schema.outcomes]]
    lists = pd.factorize(history["group"])[0]
    steps = max(24, len(history) // 16_384)

    def forward(rows: Array) -> Tensor:
        out: Tensor = model(
            {k: torch.as_tensor(v[rows], device=ctx.device) for k, v in features.train.items()}
        )
        return out

    def epoch(rows: Array) -> None:
        model.train()
        # Lists are shuffled whole, so that a pairwise loss finds its pairs in one batch.
        rows = rows[np.argsort(rng.permutation(len(lists))[lists[rows]], kind="stable")]
        for batch in np.array_split(rows, min(steps, len(rows))):
            optimiser.zero_grad()
            loss(forward(batch), targets.iloc[batch]).backward()
            optimiser.step()

    late = kit.holdout(history)
    metric, chunks = kit.metric(history[late]), np.array_split(np.flatnonzero(late), steps // 8)
    best, best_epoch, state = -1.0, 0, {}
    for number in range(ctx.param("epochs", 12)):
        epoch(np.flatnonzero(~late))
        model.train(False)
        with torch.no_grad():
            score = metric(torch.cat([forward(rows)[:, 0] for rows in chunks]).numpy(force=True))
        ctx.log(score)
        if score > best:
            best, best_epoch, state = score, number, {k: v.clone() for k, v in model.state_dict().items()}
        elif number - best_epoch >= 2:
            break
    model.load_state_dict(state)
    epoch(np.arange(len(history)))
    return model.cpu()
