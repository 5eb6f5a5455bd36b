"""Eval sets: the sets of rows that are scored. Each is a window, or its twin in the random-exposure log."""

from dataclasses import dataclass

DEVELOPMENT_FILE = "development.parquet"


@dataclass(frozen=True)
class EvalSet:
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


VALID = EvalSet("valid", "valid")
TEST = EvalSet("test", "test", "test.parquet", "test-labels.parquet")
VALID_RANDOM = EvalSet("valid-random", "valid", "valid-random.parquet", is_random=True)
TEST_RANDOM = EvalSet(
    "test-random", "test", "test-random.parquet", "test-random-labels.parquet", is_random=True
)

NAMED = {each.name: each for each in (VALID, TEST, VALID_RANDOM, TEST_RANDOM)}
LABELS_FILES = {each.rows_file: each.labels_file for each in NAMED.values() if each.labels_file}
"""By the file of a sealed eval set's rows."""
TEST_FILES = {*LABELS_FILES, *LABELS_FILES.values()}


def eval_set(name: str) -> EvalSet:
    """Return the eval set with this name. Any other name is a fold's, which is a span of development rows."""
    return NAMED.get(name) or EvalSet(name, name)
