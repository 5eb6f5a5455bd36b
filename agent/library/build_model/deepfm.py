"""DeepFM with DIN attention over the user's latest items, and a further output for each outcome."""

import torch
from torch import Tensor, nn

from frozen.contracts import Context, Features


class DeepFM(nn.Module):
    def __init__(self, sizes: dict[str, int], dim: int, hidden: int, outputs: int, attend: bool) -> None:
        super().__init__()
        self.names, self.attend = list(sizes), attend
        self.tables = nn.ParameterList(0.01 * torch.randn(size, dim) for size in sizes.values())
        self.states = nn.Parameter(0.1 * torch.randn(4, dim))
        self.attention = nn.Sequential(nn.Linear(2 * dim, dim), nn.ReLU(), nn.Linear(dim, 1))
        width = (len(sizes) + attend) * dim
        self.deep = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, outputs))

    def forward(self, x: dict[str, Tensor]) -> Tensor:
        tables = dict(zip(self.names, self.tables, strict=True))
        fields = {name: lookup(table, x[name]).sum(1) for name, table in tables.items()}
        if self.attend:
            states = x["past states"].int()
            past = lookup(tables["item"], x["past items"]) + lookup(self.states, states)
            weight = self.attention(torch.cat([past, past * fields["item"].unsqueeze(1)], 2)).sigmoid()
            fields["past items"] = (weight * past).mean(1)
        stack = torch.stack(list(fields.values()), 1)
        total = stack.sum(1)
        # Column 0 of a vector is the code's linear weight.
        pairs = (total.square() - stack.square().sum(1))[:, 1:].sum(1, keepdim=True) / 2
        out: Tensor = total[:, :1] + pairs + self.deep(stack.flatten(1))
        return out


def lookup(table: Tensor, codes: Tensor) -> Tensor:
    return table.index_select(0, codes.flatten()).unflatten(0, codes.shape) * (codes > 0).unsqueeze(2)


def build_model(features: Features, ctx: Context) -> nn.Module:
    outputs = 1 + list(ctx.schema.outcomes.values()).count("number")
    dim, hidden = ctx.param("dim", 8), ctx.param("hidden", 32)
    return DeepFM(features.sizes, dim, hidden, outputs, ctx.param("attention", True))
