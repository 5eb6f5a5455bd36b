"""A factorisation machine: a weight for each code, and a dot product for each pair of fields."""

import torch
from torch import Tensor, nn

from frozen.contracts import Context, Features


class FactorisationMachine(nn.Module):
    def __init__(self, sizes: dict[str, int], dim: int) -> None:
        super().__init__()
        self.names = list(sizes)
        # Column 0 is a code's weight, doubled so that the penalty holds it less. The rest is its vector.
        self.tables = nn.ParameterList(0.01 * torch.randn(size, dim) for size in sizes.values())
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, x: dict[str, Tensor]) -> Tensor:
        total, squares = self.bias * 0, self.bias * 0
        for name, table in zip(self.names, self.tables, strict=True):
            field = sum(table.index_select(0, codes) for codes in x[name].long().T)
            total, squares = total + field, squares + field * field
        return self.bias + 2 * total[:, :1] + (total * total - squares)[:, 1:].sum(1, keepdim=True) / 2


def build_model(features: Features, ctx: Context) -> nn.Module:
    return FactorisationMachine(features.sizes, ctx.param("dim", 8))
