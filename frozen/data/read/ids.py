"""SQL for the one spelling of an id or a category, so that the type that carried it makes no difference.

`123.0` is `123`. But `007` is not `7`, and `1.10` is not `1.1`: no program makes one of the other.
"""

import re

INTEGER = r"-?(0|[1-9]\d*)"
EXACT_EXPONENT = r"-?(\d\.\d+E(\d|1[0-4])|\de\+(0\d|1[0-4]))"
"""As Java writes any float from ten million, and R a round number. Neither drops a digit."""
ROUNDED_EXPONENT = r"-?(\d\.\d+[eE]\+?\d\d|\d[eE]\+\d\d)"
DOUBLE_BITS = 53
MAY_BE_RESPELT = re.compile(r"-?\d+([.,]\d+([eE]\+?\d+)?|[eE]\+\d+)|[\[{].*|True|TRUE|False|FALSE", re.DOTALL)
"""Any other text is its own spelling, so a caller in a hurry need not run the SQL on it."""


def whole(text: str, decimal: str | None) -> str:
    """Return SQL for the text, or for the integer if it is one written as a float."""
    # With a decimal comma, `1.000` is a thousand.
    zeros = r"(,0+|\.00?|\.0{4,})" if decimal == "," else r"\.0+"
    number = f"try_cast({text} AS DOUBLE)"
    return f"""CASE WHEN NOT {_has_mark(text, decimal)} THEN {text}
                    WHEN regexp_full_match({text}, '{INTEGER}{zeros}') THEN regexp_extract({text}, '^-?\\d+')
                    WHEN regexp_full_match({text}, '{EXACT_EXPONENT}') AND {number} % 1 = 0
                        THEN {number}::BIGINT::VARCHAR
                    ELSE {text} END"""


def is_rounded(text: str, float_bits: int | None) -> str:
    """Return SQL for whether the text is a float that several integers round to.

    `float_bits` is for a typed column.
    """
    size = f"abs(try_cast({text} AS DOUBLE))"
    if float_bits:
        return f"{size} >= {2**float_bits} AND isfinite({size})"
    return f"""CASE WHEN NOT {_has_mark(text, None)} THEN false
                    WHEN regexp_full_match({text}, '-?\\d{{16,}}\\.0') THEN {size} >= {2**DOUBLE_BITS}
                    WHEN regexp_full_match({text}, '{ROUNDED_EXPONENT}')
                        THEN NOT regexp_full_match({text}, '{EXACT_EXPONENT}') END"""


def category(text: str, otherwise: str) -> str:
    """Return SQL that spells a truth or nested value as DuckDB does, and other text as `otherwise` says."""
    # In a nested value, pandas makes a float of an integer and NaN of a null, and writers leave nulls out.
    string = r'("(?:[^"\\]|\\.)*")'
    compact = f"json_merge_patch('{{}}', regexp_replace({text}, '\\bNaN\\b', 'null', 'g'))"
    nested = rf"regexp_replace({compact}, '{string}|\.0([,\]}}])', '\1\2', 'g')"
    return f"""CASE WHEN {text} IN ('True', 'TRUE', 'False', 'FALSE') THEN lower({text})
                    WHEN CASE WHEN {text}[1] IN ('[', '{{') THEN json_valid({text}) END THEN {nested}
                    ELSE {otherwise} END"""


def is_spelling_of(written: str, known_id: str) -> bool:
    """Return whether a file that was made from the log may have written the id so."""
    if re.fullmatch(EXACT_EXPONENT, written):
        return f"{float(written):.0f}" == known_id
    return known_id in (written, re.sub(r"[.,]0+$", "", written))


def _has_mark(text: str, decimal: str | None) -> str:
    """Return SQL for whether the text has a decimal mark or a plus, which spares most ids the patterns."""
    marks = ".+," if decimal == "," else ".+"
    return "(" + " OR ".join(f"contains({text}, '{mark}')" for mark in marks) + ")"
