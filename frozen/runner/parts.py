"""The cache of one history's parts. A step can read it, and writes only to its own folder."""

import hashlib
import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from frozen.contracts import Context
from frozen.runner import pickling, seeding
from frozen.runner.plan import PART_SUFFIX

T = TypeVar("T")


class CachedParts:
    def __init__(self, cache: Path | None = None, leaves_parts: bool = False) -> None:
        """With `leaves_parts`, new parts go to the current folder, where the harness collects them."""
        self._cache, self._leaves_parts = cache, leaves_parts

    def of_history(self, key: list[Any], make: Callable[[], T]) -> T:
        """Return a part that depends on nothing but the history and the key."""
        found: list[T] = self._load(key)
        if not found:
            found = [make()]
            self._leave(key, found)
        return found[0]

    def of_blocks(self, ctx: Context, key: list[Any], make: Callable[[], T]) -> T:
        """Return a part that blocks fit, and add its points to the training curve."""
        if seeding.has_drawn(ctx):
            return make()
        found: list[Any] = self._load(key)
        if found:
            ctx.points += found[1]
        else:
            logged = len(ctx.points)
            found = [make(), ctx.points[logged:]]
            if not seeding.has_drawn(ctx):  # or the next seed would get this one's draws
                self._leave(key, found)
        value: T = found[0]
        return value

    def _load(self, key: list[Any]) -> list[Any]:
        if self._cache:
            with suppress(FileNotFoundError), (self._cache / _file_name(key)).open("rb") as file:
                return list(pickle.load(file))
        return []

    def _leave(self, key: list[Any], content: list[Any]) -> None:
        if self._leaves_parts:
            with Path(_file_name(key)).open("wb") as file:
                pickling.dump(content, file)


def _file_name(key: list[Any]) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:32] + PART_SUFFIX
