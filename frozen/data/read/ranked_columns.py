"""SQL that reads the columns which say where a row was shown, and what it earned."""

from frozen.data.read.raw_file import RawFile
from frozen.data.read.values import Cell
from frozen.data.spec.columns import POSITION, PROPENSITY, SHUFFLED, VALUE, guardrail_column, value_part
from frozen.data.spec.spec import Spec, squash


def names(spec: Spec) -> list[str]:
    """Return the frozen columns that the spec asks for."""
    headers = {
        POSITION: spec.position,
        SHUFFLED: spec.shuffled,
        PROPENSITY: spec.propensity,
        VALUE: spec.value,
    }
    guardrails = [guardrail_column(number) for number in range(len(spec.guardrails))]
    parts = [value_part(number) for number in range(len(spec.value_weights()))] if _has_parts(spec) else []
    return [name for name, header in headers.items() if header] + guardrails + parts


def fields(spec: Spec, file: RawFile) -> dict[str, str]:
    """Return SQL for each of those columns, which refuses a cell that makes no sense."""
    found = {}
    if spec.position:
        is_whole = "{0} BETWEEN 0 AND 1e6 AND {0} = floor({0})"
        position = Cell(file, spec.position).number_where(is_whole, "a position: a whole number, from 0 or 1")
        found[POSITION] = f"{position}::BIGINT"
    if spec.shuffled:
        found[SHUFFLED] = f"({Cell(file, spec.shuffled).yes_or_no()})::TINYINT"
    if spec.propensity:
        expected = "a propensity: above 0 and at most 1"
        found[PROPENSITY] = Cell(file, spec.propensity).number_where("{0} > 0 AND {0} <= 1", expected)
    if isinstance(spec.value, dict):
        parts = [
            f"{weight!r}::DOUBLE * {_amount(spec, file, header)}" for header, weight in spec.value.items()
        ]
        found[VALUE] = " + ".join(parts)
        found |= {value_part(number): part for number, part in enumerate(parts) if _has_parts(spec)}
    elif spec.value:
        # Only a positive needs a value, and other rows often have none.
        cell, label = Cell(file, spec.value), Cell(file, spec.label.column).label(spec.label)
        value = cell.number_where("isfinite({0}) AND {0} >= 0", "a value: a number that is not negative")
        found[VALUE] = f"CASE WHEN {label} = 1 OR {cell.amount()} <> 0 THEN {value} ELSE 0 END"
    for number, guardrail in enumerate(spec.guardrails):
        found[guardrail_column(number)] = Cell(file, guardrail.column).amount()
    return found


def _has_parts(spec: Spec) -> bool:
    """Return whether the value's parts are kept apart, since they arrive at different times."""
    return isinstance(spec.value, dict) and bool(spec.stamps())


def _amount(spec: Spec, file: RawFile, header: str) -> str:
    cell = Cell(file, header)
    if squash(header) == squash(spec.label.column):
        return f"({cell.label(spec.label)} = 1)::INT"
    refusal = cell.number_where("{0} >= 0", "a value: a number that is not negative")
    return f"CASE WHEN {cell.amount()} >= 0 THEN {cell.amount()} ELSE {refusal} END"
