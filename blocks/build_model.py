"""A factorisation machine: a weight for each code, and a dot product for each pair of fields."""

import torch
from torch import Tensor, nn

from frozen.contracts import Context, Features


class FM(nn.Module):
    def __init__(self, sizes: dict[str, int], dim: int) -> None:
        super().__init__()
        self.names = list(sizes)
        # Column 0 is the code's weight; the rest is its vector. Code 0, unseen, stays at zero.
        self.tables = nn.ParameterList(0.01 * torch.randn(size, 1 + dim) for size in sizes.values())
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, x: dict[str, Tensor]) -> Tensor:
        fields = torch.stack(
            [pool(table, x[name]) for name, table in zip(self.names, self.tables, strict=True)]
        )
        total = fields.sum(0)
        pairs = total[:, 1:].square() - fields.square().sum(0)[:, 1:]
        return self.bias + total[:, :1] + pairs.sum(1, keepdim=True) / 2


def pool(table: Tensor, codes: Tensor) -> Tensor:
    known = (codes > 0).unsqueeze(2)
    vectors = table.index_select(0, codes.flatten()).unflatten(0, codes.shape)
    return (vectors * (known / known.sum(1, keepdim=True).clamp(min=1))).sum(1)


def build_model(features: Features, ctx: Context) -> nn.Module:
    return FM(features.sizes, ctx.param("dim", 8))
