"""SQL that gives a cell of text its type, or stops with a message. Nothing is guessed."""

from dataclasses import dataclass

from frozen.data.reader import TextFile, literal

MISSING = "('na', 'n/a', '#n/a', 'nan', 'null', 'none', '\\n')"
SEPARATED = r"-?\d+([.,]\d{3})*[.,]\d+"
MILLISECONDS = {"seconds": 1e3, "milliseconds": 1, "microseconds": 1e-3, "nanoseconds": 1e-6}
PLAUSIBLE_MS = "6e11 AND 4e12"
"""1989 to 2096: less than a factor of 1,000, so that only one unit can fit."""


def code(text: str) -> str:
    """A 53-bit hash, which survives a cast to float64. 0 is kept for a missing value."""
    return f"coalesce((md5_number_lower({text}) % 9007199254740991 + 1)::BIGINT, 0)"


def codes(text: str) -> str:
    """The hash of each item of a list. Brackets and quotes go, so that `['a', 'b']` equals `a|b`."""
    items = f"""list_transform(regexp_split_to_array({text}, '[,|;]'), lambda s: trim(s, ' []"'''))"""
    return f"list_transform(list_filter({items}, lambda s: s <> ''), lambda s: {code('s')})"


@dataclass(frozen=True)
class Cell:
    file: TextFile
    column: str
    decimal: str | None = None

    @property
    def text(self) -> str:
        return self.file.cell(self.column)

    @property
    def _decimal_comma(self) -> bool:
        """Parquet holds true numbers, whatever the text files beside it use."""
        return self.decimal == "," and not self.file.parquet

    def required(self) -> str:
        return self._or_refuse(self.text, "an id")

    def looks_numeric(self) -> str:
        """NULL when missing."""
        plain = f"try_cast({self.text} AS DOUBLE) IS NOT NULL"
        separated = f"regexp_full_match({self.text}, '{SEPARATED}')"
        return f"CASE WHEN NOT {self._missing()} THEN {plain} OR {separated} END"

    def number(self) -> str:
        """NaN when missing or infinite."""
        plain, nan = f"try_cast({self.text} AS DOUBLE)", "'nan'::DOUBLE"
        other = f"CASE WHEN isinf({plain}) OR {self._missing()} THEN {nan} ELSE {self._number()} END"
        other = self._or_refuse_number(other)
        return other if self._decimal_comma else f"CASE WHEN isfinite({plain}) THEN {plain} ELSE {other} END"

    def finite(self) -> str:
        number = self._number()
        return self._or_refuse_number(f"CASE WHEN isfinite({number}) THEN {number} END")

    def label(self, at_least: float | None = None) -> str:
        if at_least is not None:
            return f"({self.finite()} >= {literal(at_least)}::DOUBLE)::TINYINT"
        fix = "For a rating or a count, write `label: {column: NAME, at_least: N}` in the spec."
        return self._or_refuse(self.flag(), "0/1, true/false or yes/no", fix)

    def flag(self) -> str:
        """NULL unless the cell says yes or no."""
        digits = f"CASE {self._number()} WHEN 1 THEN true WHEN 0 THEN false END"
        return f"coalesce(try_cast({self.text} AS BOOLEAN), {digits})::TINYINT"

    def time(self, form: str | None) -> str:
        """Epoch milliseconds. Text without a zone is in the database's zone."""
        number = self._number()
        if form in MILLISECONDS:
            value = f"try_cast({number} * {MILLISECONDS[form]} AS BIGINT)"
        else:
            value = f"epoch_ms({self._calendar(form, 'TIMESTAMPTZ')})"
        if form is None:
            scaled = [f"{number} * {factor}" for factor in MILLISECONDS.values()]
            epoch = " ".join(f"WHEN {ms} BETWEEN {PLAUSIBLE_MS} THEN ({ms})::BIGINT" for ms in scaled)
            value = f"CASE {epoch} ELSE {value} END"
        units = ", ".join(MILLISECONDS)
        fix = f"Set `time_format` in the spec to a pattern such as '%d/%m/%Y %H:%M', or to one of {units}."
        return self._or_refuse(value, "a time with one reading", fix)

    def day(self, form: str | None) -> str:
        fix = "Set `day_format` in the spec to a pattern such as '%d/%m/%Y'."
        return self._or_refuse(self._calendar(form, "DATE"), "a date with one reading", fix)

    def _calendar(self, form: str | None, kind: str) -> str:
        x = self.text
        if form:
            return f"try_strptime({x}, {literal(form)})::{kind}"
        compact = (
            f"WHEN strlen({x}) = 8 AND {x} BETWEEN '19' AND '21' THEN try_strptime({x}, '%Y%m%d')::{kind}"
        )
        # DuckDB alone would read 03/04/22 as a day in the year 3.
        iso = f"WHEN regexp_matches({x}, '^\\d{{4}}[-/]') THEN try_cast({x} AS {kind})"
        return f"CASE {iso} {compact} END"

    def _number(self) -> str:
        x = self.text
        plain, comma = f"try_cast({x} AS DOUBLE)", f"try_cast(replace({x}, ',', '.') AS DOUBLE)"
        grouped = f"regexp_full_match({x}, '-?[1-9]\\d{{0,2}}(,\\d{{3}})+(\\.\\d*)?')"
        ungrouped = f"try_cast(replace({x}, ',', '') AS DOUBLE)"
        if self.decimal is None:  # 3,5 has one reading and 1,234 has two.
            return f"coalesce({plain}, CASE WHEN NOT {grouped} THEN {comma} END)"
        value = f"coalesce({plain}, CASE WHEN {grouped} THEN {ungrouped} END)"
        return value.replace(x, f"translate({x}, ',.', '.,')") if self._decimal_comma else value

    def _missing(self) -> str:
        return f"({self.text} IS NULL OR lower({self.text}) IN {MISSING})"

    def _or_refuse_number(self, value: str) -> str:
        fix = "If it has separators, set `decimal` in the spec to '.' or ','. Text is a `category`."
        return self._or_refuse(value, "a number", fix)

    def _or_refuse(self, value: str, expected: str, fix: str = "") -> str:
        column, row = literal(f"column {self.column!r}"), self.file.row_start()
        cause = literal(f"`, which is not {expected}. {fix}")
        wrong = f"' holds `' || left({self.text}, 60) || {cause}"
        empty = f"' is empty in the row that begins: ' || {row}"
        return f"coalesce({value}, error({column} || coalesce({wrong}, {empty})))"
