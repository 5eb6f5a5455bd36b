"""The names that a spec's columns take once frozen."""

import re
from collections.abc import Iterable

from frozen.contracts import KEYS, Column, Kind, Source
from frozen.data.spec import Spec, squash
from frozen.errors import AssayError

RESERVED = (*KEYS, "label", "row_id", "incumbent", "raw_user", "raw_item")


def free_name(header: str, prefix: str, taken: Iterable[str]) -> str:
    """The header in snake case, behind `prefix` if that name already means something else."""
    name, used = re.sub(r"\W+", "_", header).strip("_").lower() or prefix, {*RESERVED, *taken}
    while name in used:
        name = f"{prefix}_{name}"
    return name


def declared(spec: Spec) -> dict[Column, str]:
    """Each column known at impression time, and its header in the raw file."""
    sources: dict[Source, dict[str, Kind]] = {"context": spec.context}
    sources |= {source: side.columns for source, side in spec.sides().items()}
    columns: dict[Column, str] = {}
    for source, kinds in sources.items():
        for header, kind in kinds.items():
            columns[Column(free_name(header, source, (c.name for c in columns)), kind, source)] = header
    return columns


def baseline_fields(spec: Spec) -> list[str]:
    usable = [(header, c.name) for c, header in declared(spec).items() if c.kind != "list"]
    pairs = [(spec.user, "user"), (spec.item, "item"), *usable]
    names = {squash(header): name for header, name in reversed(pairs)}
    fields = spec.baseline_fields or [spec.user, spec.item]
    for field in fields:
        if squash(field) not in names:
            raise AssayError(
                f"baseline_fields: {field!r} is not the user, the item or a declared category or number."
            )
    return [names[squash(field)] for field in fields]
