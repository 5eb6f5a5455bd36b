"""The names that a spec's columns take once frozen."""

import re
from collections.abc import Container

from frozen.contracts import KEYS, Column, Kind, Source
from frozen.data.spec.spec import Spec, squash
from frozen.errors import AssayError

RESERVED = (*KEYS, "label", "row_id", "incumbent", "raw_user", "raw_item")


def free_name(header: str, prefix: str, taken: Container[str]) -> str:
    """Return the header in snake case, behind `prefix` if that name already means something else."""
    name = re.sub(r"\W+", "_", header).strip("_").lower() or prefix
    while name in RESERVED or name in taken:
        name = f"{prefix}_{name}"
    return name


def declared(spec: Spec, source: Source | None = None) -> dict[Column, str]:
    """Return each column known at impression time, or those of one source, with its header in the file."""
    tables: dict[Source, dict[str, Kind]] = {"context": spec.context}
    tables |= {owner: side.columns for owner, side in spec.sides().items()}

    columns, taken = {}, set[str]()
    for owner, kinds in tables.items():
        for header, kind in kinds.items():
            name = free_name(header, owner, taken)
            taken.add(name)
            if source in (None, owner):
                columns[Column(name, kind, owner)] = header
    return columns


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
