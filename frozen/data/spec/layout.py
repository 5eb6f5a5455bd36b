"""The names that a spec's columns take once frozen."""

import re
from collections.abc import Container
from typing import cast

from frozen.contracts import KEYS, Column, Source
from frozen.data.spec.spec import Spec, squash
from frozen.data.spec.tables import KeyedTable
from frozen.errors import AssayError

RESERVED = (*KEYS, "label", "row_id", "incumbent", "raw_user", "raw_item")


def free_name(header: str, prefix: str, taken: Container[str]) -> str:
    """Return the header in snake case, behind `prefix` if that name already means something else."""
    name = re.sub(r"\W+", "_", header).strip("_").lower() or prefix
    while name in RESERVED or name in taken:
        name = f"{prefix}_{name}"
    return name


def declared(spec: Spec, owner: str | None = None) -> dict[Column, str]:
    """Return each column known at impression time with its header: all, a side table's, or the `context`."""
    columns: dict[Column, str] = {}
    taken: set[str] = set()
    for name, side in (("context", None), *spec.sides().items()):
        is_keyed = isinstance(side, KeyedTable)
        source = _key(spec, side, columns).source if isinstance(side, KeyedTable) else cast(Source, name)
        for header, kind in (side.columns if side else spec.context).items():
            free = free_name(header, name, taken)
            taken.add(free)
            columns[Column(free, kind, source, name if is_keyed else None)] = header
    return {each: header for each, header in columns.items() if owner in (None, each.side or "context")}


def side_key(spec: Spec, name: str) -> Column:
    """Return the column by which a side table is joined. The user and the item are the log's own."""
    side = spec.sides()[name]
    key = _key(spec, side, declared(spec)) if isinstance(side, KeyedTable) else None
    return key if key and key.name not in KEYS else Column(key.name if key else name, "category", "context")


def _key(spec: Spec, table: KeyedTable, columns: dict[Column, str]) -> Column:
    ids = {Column("user", "category", "user"): spec.user, Column("item", "category", "item"): spec.item}
    return next(
        each for each, header in (ids | columns).items() if (header, each.kind) == (table.key, "category")
    )


def baseline_fields(spec: Spec) -> list[str]:
    usable = [(header, c.name) for c, header in declared(spec).items() if c.kind in ("category", "number")]
    pairs = [(spec.user, "user"), (spec.item, "item"), *usable]
    loosely = {squash(header): name for header, name in reversed(pairs)}
    exactly = dict(reversed(pairs))

    fields = []
    for field in spec.baseline_fields or [spec.user, spec.item]:
        if squash(field) not in loosely:
            usable_ones = "the user, the item or a declared category or number"
            raise AssayError(f"baseline_fields: {field!r} is not {usable_ones}.")
        fields.append(exactly.get(field) or loosely[squash(field)])
    return fields
