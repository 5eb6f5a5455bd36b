"""How a typed cell is spelt as text. A Parquet file and a frame to score both go by this."""

import pyarrow as pa

from frozen.data.read.sql import quoted

DUCKDB_DIGITS = 38
"""DuckDB would read a wider decimal as a float."""
FLOAT_BITS = {pa.float16(): 11, pa.float32(): 24, pa.float64(): 53}


def text_sql(value: str, kind: pa.DataType) -> str:
    """Return SQL for the text of a value of this type. Equal numbers of any type are spelt alike."""
    kind = plain(kind)
    if pa.types.is_floating(kind):
        return _float_text(value)
    if pa.types.is_decimal(kind):
        return _decimal_text(f"{value}::VARCHAR")
    if _is_binary(kind):
        return _binary_text(value)
    if pa.types.is_nested(kind):
        return f"to_json({_exact_in_json(value, kind)})::VARCHAR"
    return f"{value}::VARCHAR"


def plain(kind: pa.DataType) -> pa.DataType:
    """Return the type of the values themselves, however they are encoded."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def readable(kind: pa.DataType) -> pa.DataType:
    """Return the type to cast to, so that DuckDB loses no digit. `text_sql` still takes the original type."""
    if pa.types.is_decimal(kind) and kind.precision > DUCKDB_DIGITS:
        return pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(readable(field.type)) for field in kind])
    if is_list(kind) and readable(kind.value_type) != kind.value_type:
        return pa.large_list(readable(kind.value_type))
    return kind


def float_bits(kind: pa.DataType) -> int | None:
    """Return the bits of precision of a float, or of a list's floats."""
    kind = plain(kind)
    return float_bits(kind.value_type) if is_list(kind) else FLOAT_BITS.get(kind)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_text(kind: pa.DataType) -> bool:
    return plain(kind) in (pa.string(), pa.large_string(), pa.string_view())


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def _float_text(value: str) -> str:
    # pandas turns integers into floats as soon as one is missing.
    whole = f"CASE WHEN {value} = trunc({value}) THEN try_cast({value} AS HUGEINT)::VARCHAR END"
    return f"CASE WHEN NOT isnan({value}) THEN coalesce({whole}, {value}::VARCHAR) END"


def _decimal_text(digits: str) -> str:
    """Return SQL for a decimal without trailing zeros. Arrow writes zero and tiny ones with an exponent."""
    with_units = rf"regexp_replace({digits}, '^(-?)\.', '\10.')"
    return f"""CASE WHEN contains({digits}, 'E') THEN {_float_text(f"{digits}::DOUBLE")}
                    WHEN contains({digits}, '.') THEN rtrim(rtrim({with_units}, '0'), '.')
                    ELSE {digits} END"""


def _binary_text(value: str) -> str:
    """Return SQL for bytes as text, as Hive and Impala store it.

    Other bytes are escaped, as is a space at either end.
    """
    decoded = f"try(decode({value}))"
    is_plain_text = rf"NOT regexp_matches({decoded}, '[\p{{Cc}}\\]|^\pZ|\pZ$')"
    escaped = rf"regexp_replace({value}::VARCHAR, '^ | $', '\\x20', 'g')"
    return f"CASE WHEN {is_plain_text} THEN {decoded} ELSE {escaped} END"


def _exact_in_json(value: str, kind: pa.DataType, depth: int = 0) -> str:
    """Return SQL for the value with decimals and bytes as text, since JSON readers make floats."""
    if pa.types.is_decimal(kind) or _is_binary(kind):
        return text_sql(value, kind)

    if is_list(kind):
        item = f"item{depth}"
        exact = _exact_in_json(item, kind.value_type, depth + 1)
        return value if exact == item else f"list_transform({value}, lambda {item}: {exact})"

    if pa.types.is_struct(kind):
        fields = [f"struct_extract_at({value}, {at + 1})" for at in range(kind.num_fields)]
        exacts = [_exact_in_json(sql, field.type, depth) for sql, field in zip(fields, kind, strict=True)]
        if exacts != fields:
            named = (f"{quoted(field.name)} := {sql}" for field, sql in zip(kind, exacts, strict=True))
            return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(named)}) END"
    return value
