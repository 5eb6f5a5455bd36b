"""The columns that a freeze adds to a log. Blocks never get them."""

from frozen.contracts import STAMP

VALID_FROM = "_valid_from"
KNOWN_AT = "_known_at"
"""With `time_is: acted`, the moment as of which a row is joined."""
LOGGED_AT = "_logged_at"
"""Where blocks get another time, the one in the file, by which a look remembers the row."""
LOGGED_DAY = "_logged_day"
"""Where blocks get another day, the one in the file, by which the windows are cut."""

POSITION, SHUFFLED, PROPENSITY, VALUE = "_position", "_shuffled", "_propensity", "_value"
MAX_GUARDRAILS = 10
LAST_STAMP = f"{STAMP}_last"
"""The latest of a row's stamps, until which an amount that `feedback` does not name may depend on them."""


def value_part(number: int) -> str:
    return f"{VALUE}{number}"


def guardrail_column(number: int) -> str:
    return f"_guardrail{number}"


def is_outcome(column: str) -> bool:
    return column == "label" or column.startswith((VALUE, "_guardrail", STAMP))
