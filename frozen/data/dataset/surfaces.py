"""Surfaces: the sets of rows that are scored. Each is a window, or its twin in the random-exposure log."""

from dataclasses import dataclass

DEVELOPMENT_FILE = "development.parquet"


@dataclass(frozen=True)
class Surface:
    name: str
    window: str
    """The window whose fit scores it."""
    rows_file: str = DEVELOPMENT_FILE
    labels_file: str | None = None
    """Where its outcomes are sealed, apart from its rows."""
    is_random: bool = False

    @property
    def is_sealed(self) -> bool:
        return self.labels_file is not None


VALID = Surface("valid", "valid")
TEST = Surface("test", "test", "test.parquet", "test-labels.parquet")
VALID_RANDOM = Surface("valid-random", "valid", "valid-random.parquet", is_random=True)
TEST_RANDOM = Surface(
    "test-random", "test", "test-random.parquet", "test-random-labels.parquet", is_random=True
)

NAMED = {each.name: each for each in (VALID, TEST, VALID_RANDOM, TEST_RANDOM)}
LABELS_FILES = {each.rows_file: each.labels_file for each in NAMED.values() if each.labels_file}
"""By the file of a sealed surface's rows."""
TEST_FILES = {*LABELS_FILES, *LABELS_FILES.values()}


def surface(name: str) -> Surface:
    """Return the surface with this name. Any other name is a fold's, which is a span of development rows."""
    return NAMED.get(name) or Surface(name, name)
