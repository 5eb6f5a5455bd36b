"""The check that `1.250` is not taken for 1.25 in a table that also writes `999,50`."""

from collections.abc import Sequence

from frozen.data.read.raw_file import RawFile
from frozen.errors import AssayError

DECIMAL_COMMA = r"[-+]?\d*,\d+"
GROUPED_BY_COMMA = r"-?[1-9]\d{0,2},\d{3}"
DECIMAL_POINT = r"[-+]?\d*\.\d+"
GROUPED_BY_POINT = r"-?[1-9]\d{0,2}\.\d{3}"

Examples = dict[str, str]
"""A cell of each column that has one."""


def check(files: Sequence[RawFile], columns: Sequence[str]) -> None:
    """Raise if these columns of numbers have two readings, across all of one table's files."""
    if files[0].reading.decimal:
        return
    may_have_commas = [file for file in files if file.may_hold(",")]
    commas = _examples(may_have_commas, columns, DECIMAL_COMMA, unless=GROUPED_BY_COMMA)
    if not commas:
        return

    points = _examples(files, columns, DECIMAL_POINT, unless=GROUPED_BY_POINT)
    for column, ambiguous in _examples(files, columns, GROUPED_BY_POINT).items():
        if column in points and column not in commas:
            continue  # its own cells show that its point is a decimal mark
        witness = column if column in commas else next(iter(commas))
        raise AssayError(
            f"{files[0].path}: column {column!r} holds `{ambiguous}`, which has two readings, since "
            f'{witness!r} holds `{commas[witness]}`. If a point parts thousands, set `decimal: ","` in the '
            "spec. If not, write every number with the same decimal mark."
        )


def _examples(files: Sequence[RawFile], columns: Sequence[str], pattern: str, unless: str = "") -> Examples:
    """Return, by column, a cell that matches `pattern` and not `unless`."""
    mark = "," if pattern == DECIMAL_COMMA else "."
    found: Examples = {}
    for file in files:
        texts = {column: file.text(column) for column in columns if file.has(column) and file.is_text(column)}
        if not texts:
            continue
        examples = (
            f"min(CASE WHEN NOT contains({x}, '{mark}') THEN NULL WHEN regexp_full_match({x}, '{unless}') "
            f"THEN NULL WHEN regexp_full_match({x}, '{pattern}') THEN {x} END)"
            for x in texts.values()
        )
        [cells] = file.execute(file.select(", ".join(examples)))
        found = {column: cell for column, cell in zip(texts, cells, strict=True) if cell} | found
    return found
