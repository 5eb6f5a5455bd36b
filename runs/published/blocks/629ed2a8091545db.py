"""A network's first output, in batches."""

import torch
from torch import nn

from frozen.contracts import Array, Columns, Context

BATCH = 16_384


def infer(model: nn.Module, x: Columns, ctx: Context) -> Array:
    model.to(ctx.device).train(False)
    scores = []
    with torch.no_grad():
        for start in range(0, len(next(iter(x.values()))), BATCH):
            batch = {k: torch.tensor(v[start : start + BATCH], device=ctx.device) for k, v in x.items()}
            scores.append(model(batch)[:, 0])
    return torch.cat(scores).numpy(force=True)
