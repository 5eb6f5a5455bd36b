"""`ctx.part` inside the sandbox. A step can read the cache's folder, and writes only to its own."""

import hashlib
import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from frozen.contracts import Context
from frozen.runner import pickling, seeding
from frozen.runner.plan import PART_SUFFIX


class CachedParts:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self.features: list[Any] | None = None
        """The params that build_features read, and the names that it gave. Later parts depend on both."""

    def __call__(self, ctx: Context, key: list[Any], make: Callable[[], Any]) -> Any:
        if seeding.has_drawn(ctx):
            return make()

        text = json.dumps([key, self.features], sort_keys=True)
        name = hashlib.sha256(text.encode()).hexdigest()[:32] + PART_SUFFIX
        with suppress(FileNotFoundError):
            value, points = pickle.loads((self._cache / name).read_bytes())
            ctx.curve += points
            return value

        logged = len(ctx.curve)
        value = make()
        if not seeding.has_drawn(ctx):  # or the next seed would get this one's draws
            Path(name).write_bytes(pickling.dumps((value, ctx.curve[logged:])))
        return value

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A model that keeps its `ctx` keeps no way to the cache."""
        return type(None), ()
