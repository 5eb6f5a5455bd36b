"""The copy of the spec that a run saves, so that later edits to the user's own do not change its model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from frozen import paths
from frozen.data.spec.spec import Spec, Split, side_fields
from frozen.data.spec.tables import KeyedTable, Reading
from frozen.files import dump_yaml, read_yaml, write_atomic
from frozen.records.manifest import Manifest

FILE = "dataset.yaml"


def save(spec: Spec, manifest: Manifest, folder: Path) -> None:
    """Write the spec with its cuts as they fell, so that a longer log gives the same windows."""
    home = paths.home().resolve()

    def spell(path: Path) -> str:
        # Files in the workspace move with it.
        return os.path.relpath(path, folder.resolve()) if path.is_relative_to(home) else str(path)

    fields = written(spec, spell)
    valid, test = manifest.windows["valid"], manifest.windows["test"]
    fields["split"] = {"valid": str(valid.start), "test": str(test.start), "end": str(test.end)}
    if spec.folds:
        fields["folds"] = [str(manifest.windows[fold].start) for fold in manifest.folds]
    write_atomic(folder / FILE, dump_yaml(fields).encode())


def load(folder: Path) -> Spec | None:
    """Return the saved spec, whose files need not exist any more. Assay 0.1.0 saved none."""
    if not (folder / FILE).exists():
        return None
    spec = Spec.model_validate(read_yaml(folder / FILE))
    return Spec.model_validate(written(spec, lambda path: os.path.normpath(folder.resolve() / path)))


def written(spec: Spec, spell: Callable[[Path], str]) -> dict[str, Any]:
    """Return the keys that were given, with each path as `spell` writes it."""
    fields = spec.model_dump(mode="json", exclude_unset=True)
    fields["log"], fields["random_log"] = list(map(spell, spec.log)), list(map(spell, spec.random_log))
    for own, side in zip(side_fields(fields), spec.sides().values(), strict=True):
        own["file"] = spell(side.file)
    return fields


def is_earlier_state_of(saved: Spec, today: Spec) -> bool:
    """Return whether the two read the same files in the same way, and today's may only reach further."""
    moving = {"log", "random_log", "split", "folds", "note"}
    has_same_rules = saved.model_dump(exclude=moving) == today.model_dump(exclude=moving)
    may_reach_further = (
        today.is_relative() or today.split.end is None or saved.table_paths() != today.table_paths()
    )
    return has_same_rules and may_reach_further and set(saved.table_paths()) <= set(today.table_paths())


def over_files_of(saved: Spec, newer: Spec, split: Split) -> Spec:
    """Return the saved columns and meanings, on a newer spec's files as that one reads them."""
    changes = {key: getattr(newer, key) for key in (*Reading.model_fields, "log", "duplicates", "incumbent")}
    sides = {}
    for name, side in saved.sides().items():
        # Two `tables` at one place in the list are the same only if they have one key.
        theirs = newer.sides().get(name, side)
        theirs = side if isinstance(side, KeyedTable) and theirs.key != side.key else theirs
        sides[name] = theirs.model_copy(update={"columns": side.columns})
    return saved.with_sides(sides).model_copy(
        update=changes | {"split": split, "folds": [], "random_log": []}
    )
