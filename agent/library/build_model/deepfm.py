"""DeepFM with DIN attention over the user's latest items, cross layers, and an output for each outcome."""

import torch
from torch import Tensor, nn

from frozen.contracts import Context, Features


class DeepFM(nn.Module):
    def __init__(
        self, sizes: dict[str, int], dim: int, hidden: int, outputs: int, attend: bool, crosses: int
    ) -> None:
        super().__init__()
        self.names, self.attend = list(sizes), attend
        # Column 0 is a code's weight, and the rest is its vector.
        self.tables = nn.ParameterList(0.01 * torch.randn(size, dim) for size in sizes.values())
        self.states = nn.Parameter(0.1 * torch.randn(4, dim))
        self.attention = nn.Linear(2 * dim, 1)
        width = (len(sizes) + 1 if attend else len(sizes)) * dim
        self.deep = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
        self.crosses = nn.ModuleList(nn.Linear(width, width) for _ in range(crosses))
        self.ages = nn.Parameter(torch.zeros(16, dim))

    def forward(self, x: dict[str, Tensor]) -> Tensor:
        tables = dict(zip(self.names, self.tables, strict=True))
        fields = {name: lookup(table, x[name]).sum(0) for name, table in tables.items()}
        stack = torch.stack(list(fields.values()))
        total = stack.sum(0)
        pairs = (total * total - (stack * stack).sum(0))[:, 1:].sum(1, keepdim=True) / 2
        if self.attend:
            # Detached, or an item's vector would be spent on recognising the users who saw it.
            past = lookup(tables["item"].detach(), x["past items"])
            past = past * (x["past states"].T > 0)[:, :, None]  # padding has the code of unseen items
            states = lookup(self.states, x["past states"])
            if "past ages" in x:
                states = states + lookup(self.ages, x["past ages"])
            weight = self.attention(torch.cat([states, past * fields["item"]], 2)).sigmoid()
            fields["past items"] = (weight * (past + states)).mean(0)
        crossed = joined = torch.cat(list(fields.values()), 1)
        for layer in self.crosses:
            crossed = joined * layer(crossed) + crossed
        out: Tensor = 2 * total[:, :1] + pairs + self.deep(crossed)
        return out


def lookup(table: Tensor, codes: Tensor) -> Tensor:
    """Return the codes' vectors, of shape (width, rows, dim)."""
    return table.index_select(0, codes.T.flatten().long()).view(*codes.T.shape, -1)


def build_model(features: Features, ctx: Context) -> nn.Module:
    outputs = 1 + list(ctx.schema.outcomes.values()).count("number")
    dim, hidden = ctx.param("dim", 8), ctx.param("hidden", 32)
    return DeepFM(
        features.sizes, dim, hidden, outputs, ctx.param("attention", True), ctx.param("cross_layers", 0)
    )
