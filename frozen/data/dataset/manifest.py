"""The files in which a freeze describes its data."""

from pydantic import BaseModel

from frozen.records.manifest import Manifest

TOP_VALUES_FILE = "common.json"
FOLDS = 3
LEAST_USERS = 20
"""A figure or a value is shown only if it rests on this many users, however many rows or lists it has."""


class TopValues(BaseModel):
    """Each column's commonest values. They have their own file, as a manifest holds no value of the log."""

    values: dict[str, list[str]] = {}
    texts: dict[str, list[str]] = {}
    """Whole cells of text columns, as their words."""


class FrozenManifest(Manifest):
    """The manifest with its files' hashes. A ledger leaves those out, since one is of the test labels."""

    files: dict[str, str]
