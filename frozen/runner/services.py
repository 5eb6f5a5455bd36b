"""What the harness does for blocks while they fit: `ctx.part`, `ctx.scan` and `ctx.formulas`."""

import gc
from collections.abc import Callable, Mapping
from typing import Any, Self

import pandas as pd

from frozen.contracts import Columns, Context, Schema
from frozen.kit.discovery.scan import scan
from frozen.runner.formulas import Formulas
from frozen.runner.parts import CachedParts
from frozen.runner.tables import StoredTable


class FitServices:
    def __init__(
        self, blocks: dict[str, str], history: pd.DataFrame, formulas: Formulas, parts: CachedParts
    ) -> None:
        self._blocks, self._history, self._parts = blocks, history, parts
        self.declared = formulas
        self.features: list[Any] | None = None
        """The params that build_features read, and the names that it gave. Later parts depend on both."""
        self.features_are_random = False

    @classmethod
    def without_cache(cls, history: pd.DataFrame, schema: Schema) -> Self:
        """Return the services for blocks that run in this process."""
        return cls({}, history, Formulas(StoredTable.in_memory(history), schema), CachedParts())

    def part(self, ctx: Context, key: list[Any], make: Callable[[], Any]) -> Any:
        if self.features_are_random:  # whatever is fitted on them differs from seed to seed
            return make()
        return self._parts.of_blocks(ctx, [self._blocks, self.features, *key], make)

    def scan(self, ctx: Context, limit: int) -> Any:
        found = self._parts.of_history(["scan", limit], lambda: scan(self._history, ctx.schema, limit))
        gc.collect()  # the search's tables refer to each other, and would outlive it
        return found

    def formulas(self, formulas: Mapping[str, Any]) -> Columns:
        return self.declared.declare(formulas, self._parts)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A model that keeps its `ctx` keeps neither history nor a way to the cache."""
        return type(None), ()
