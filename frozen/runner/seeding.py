"""Every random draw in a block follows the harness's seed, so that the judge sees its noise.

A block that is random under a seed of its own would give one model three times, and look steady.
"""

import ast
import functools
import re
import sys
from typing import Any

import numpy as np

from frozen.contracts import Context

SHIFT = "_shifted_seed"
"""The name by which a rewritten block calls `shifted`."""
_SEEDERS = {"default_rng", "RandomState", "manual_seed", "seed"}
_SEED_KEY = re.compile(r"(\w+_)?seed|random_state")
_READS_THE_SEED = re.compile(r"\bctx\.seed\b")
_LIGHTGBM_SAMPLES = re.compile(
    r"bagging|(?<!construct_)sample|sub_row|sub_feature|fraction|extra_tree|goss|dart|xendcg"
)

_current: list[Context] = []


def begin(ctx: Context) -> None:
    """Seed NumPy and torch from this context, and make it the one that shifts the blocks' own seeds."""
    _current[:] = [ctx]
    np.random.seed(ctx._seed)
    torch = sys.modules.get("torch")
    if torch:
        torch.set_num_threads(ctx.threads)
        torch.manual_seed(ctx._seed)


def has_drawn(ctx: Context) -> bool:
    """Return whether anything was random since `begin(ctx)`."""
    _, keys, position, *_ = np.random.get_state()
    _, first_keys, first_position, *_ = np.random.RandomState(ctx._seed).get_state()
    if ctx.drew or position != first_position or not np.array_equal(keys, first_keys):
        return True

    torch = sys.modules.get("torch")
    return bool(
        torch and not torch.get_rng_state().equal(torch.Generator().manual_seed(ctx._seed).get_state())
    )


def seeds_in(node: ast.AST) -> list[ast.expr]:
    """Return the expressions that a dict or a call gives as seeds."""
    if isinstance(node, ast.Dict):
        keys = [str(key.value) if isinstance(key, ast.Constant) else "" for key in node.keys]
        return [value for key, value in zip(keys, node.values, strict=True) if _SEED_KEY.fullmatch(key)]
    if not isinstance(node, ast.Call):
        return []

    seeds = [word.value for word in node.keywords if _SEED_KEY.fullmatch(word.arg or "")]
    called = ast.unparse(node.func).rpartition(".")[2]
    if called in _SEEDERS:
        # With no seed at all it would draw one from the system, as it does with None.
        return [*seeds, *node.args] or [ast.Constant(None)]
    return seeds


def parse(sources: dict[str, str]) -> dict[str, ast.Module]:
    """Return the blocks' syntax trees. If none reads ctx.seed, each seed of their own is shifted by it."""
    trees = {name: ast.parse(source, f"blocks/{name}.py") for name, source in sources.items()}
    if not any(map(_READS_THE_SEED.search, sources.values())):
        for tree in trees.values():
            _ShiftSeeds(tree).visit(tree)
            ast.fix_missing_locations(tree)
    return trees


def shifted(seed: Any) -> Any:
    if isinstance(seed, list | tuple):
        return [shifted(part) for part in seed]
    return seed + _current[0].seed if isinstance(seed, int | np.integer) else seed


class _ShiftSeeds(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self._seeds = {seed for node in ast.walk(tree) for seed in seeds_in(node)}

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if node in self._seeds and isinstance(node, ast.expr) and not isinstance(node, ast.Starred):
            return ast.Call(ast.Name(SHIFT, ast.Load()), [node], [])
        return node


def seed_lightgbm() -> None:
    """Make LightGBM sample rows and columns by the context's seed, where it would use a fixed one."""
    lightgbm = sys.modules.get("lightgbm")
    if lightgbm is None:
        return
    create = lightgbm.Booster.__init__

    @functools.wraps(create)
    def seeded(self: Any, params: dict[str, Any] | None = None, *more: Any, **named: Any) -> None:
        has_seed = {"seed", "random_seed", "random_state"}.intersection(params or {})
        if params and not has_seed and _LIGHTGBM_SAMPLES.search(str(params)):
            params = params | {"seed": _current[0].seed}
        create(self, params, *more, **named)

    lightgbm.Booster.__init__ = seeded
