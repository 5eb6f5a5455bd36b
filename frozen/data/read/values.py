"""SQL that gives a cell of text its type, or stops with a message. Nothing is guessed."""

import re
from dataclasses import dataclass

from frozen.data.read import ids
from frozen.data.read.raw_file import RawFile
from frozen.data.read.sql import literal
from frozen.data.spec.spec import ONE_ROW, Label

MISSING = "('na', 'n/a', '#n/a', '<na>', 'nan', 'nat', 'null', 'none', '\\n')"
MISSING_IDS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
"""Only as programs write them, since a person may be called Nan."""
SEPARATED = r"-?\d+([.,]\d{3})*[.,]\d+"
MILLISECONDS = {"seconds": 1e3, "milliseconds": 1, "microseconds": 1e-3, "nanoseconds": 1e-6}
PLAUSIBLE_MS = (6e11, 4e12)
"""1989 to 2096: less than a factor of 1,000, so that only one unit can fit."""
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
"""Scripts that put no spaces between words."""
PLAIN_DAYS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
PLAIN_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
AMBIGUOUS_ZONES = "('AST', 'BST', 'CST', 'IST')"
CALENDAR_MS = "-3e13 AND 2e14"
"""About the years 1000 to 8000. A time outside them is a placeholder."""
NAN = "'nan'::DOUBLE"
LITERAL_ZONE = re.compile(r"(?<!%)(?:Z|UTC|GMT)(?![-+])|(?P<offset>[-+]\d\d(:?\d\d)?)$")
"""In a `time_format`, a zone that is written out."""
MAX_VECTOR_LENGTH = 4096
SPARSE_VECTOR = r"^\((\d+), ?(\[[^\]]*\]), ?(\[[^\]]*\])\)$"
"""As Spark prints one: its size, its indices and their values."""
LOST_DIGITS = "Floats this large have lost their last digits. Export the ids as integers or text."
IF_FILLED = "If a row is positive whenever this cell is filled, write `label: {column: NAME, filled: true}`."


def code(text: str) -> str:
    """Return SQL for a text's 53-bit hash, which survives a cast to float64. 0 is for a missing value."""
    half = f"(md5_number({text}) >> 64)::UBIGINT"  # what md5_number_lower gives, three times as fast
    return f"coalesce(({half} % 9007199254740991 + 1)::BIGINT, 0)"


def codes(texts: str) -> str:
    """Return SQL for the hash of each text in a list."""
    return f"coalesce(list_transform({texts}, lambda s: {code('s')}), [])"


@dataclass(frozen=True)
class Cell:
    """One column of a file. Each method returns SQL that reads its cells as one type, or refuses them."""

    file: RawFile
    column: str

    @property
    def text(self) -> str:
        return self.file.text(self.column)

    @property
    def value(self) -> str:
        """The text, unless it is how Hive and Postgres write a missing value."""
        return rf"nullif({self.text}, '\N')"

    @property
    def _decimal(self) -> str | None:
        declared = self.file.reading.decimal
        return "." if declared == "," and not self.file.is_text(self.column) else declared

    def required_id(self, fix: str = ONE_ROW) -> str:
        return self._or_refuse(self.optional_id(), "an id", fix)

    def optional_id(self) -> str:
        x = self.text
        is_nested = f"CASE WHEN {x}[1] IN ('[', '{{') THEN json_valid({x}) END"
        return f"CASE WHEN {is_nested} THEN {self._refuse('one id', ONE_ROW)} ELSE {self._exact(x)} END"

    def exact(self) -> str:
        """The text, spelt as an id is."""
        return self._exact(self.text)

    def category(self) -> str:
        return f"nfc_normalize({ids.category(self.value, otherwise=self._exact(self.value))})"

    def outcome_category(self) -> str:
        """The cell as a category, never refused, since the spec need not name an outcome."""
        return f"nfc_normalize({ids.category(self.value, otherwise=ids.whole(self.value, self._decimal))})"

    def is_missing_id(self) -> str:
        return f"({self.text} IS NULL OR {self.text} IN ({', '.join(map(literal, MISSING_IDS))}))"

    def looks_numeric(self) -> str:
        """Whether the cell could be a number, or NULL when it is missing."""
        plain = f"try_cast({self.text} AS DOUBLE) IS NOT NULL"
        separated = f"regexp_full_match({self.text}, '{SEPARATED}')"
        return f"CASE WHEN NOT {self._missing()} THEN {plain} OR {separated} END"

    def number(self) -> str:
        """The cell as a number, or NaN when it is missing or infinite."""
        plain = f"try_cast({self.text} AS DOUBLE)"
        other = f"CASE WHEN isinf({plain}) OR {self._missing()} THEN {NAN} ELSE {self._number()} END"
        other = self._or_refuse_number(other)
        return other if self._decimal == "," else f"CASE WHEN isfinite({plain}) THEN {plain} ELSE {other} END"

    def flag_or_number(self) -> str:
        """The cell as `number` gives it, where true and false are 1 and 0."""
        return f"coalesce(try_cast({self.text} AS BOOLEAN)::INT::DOUBLE, {self.number()})"

    def finite(self) -> str:
        number = self._number()
        return self._or_refuse_number(f"CASE WHEN isfinite({number}) THEN {number} END")

    def number_where(self, condition: str, expected: str) -> str:
        """The number, refused unless the SQL `condition` holds, in which {0} stands for it."""
        number = self._number()
        return self._or_refuse(f"CASE WHEN {condition.format(f'({number})')} THEN {number} END", expected)

    def yes_or_no(self) -> str:
        """The cell as a boolean. An empty one is false."""
        flag = f"CASE WHEN {self._missing()} THEN 0 ELSE {self.flag()} END"
        return f"{self._or_refuse(flag, '0/1, true/false or yes/no')} = 1"

    def amount(self) -> str:
        """The cell as a number, where a flag is 0 or 1 and an empty cell is 0."""
        flag = f"CASE WHEN {self._missing()} THEN 0 ELSE try_cast({self.text} AS BOOLEAN)::INT END"
        return self._or_refuse_number(
            f"CASE WHEN isfinite({self._number()}) THEN {self._number()} ELSE {flag} END"
        )

    def label(self, rule: Label | None = None) -> str:
        """The label, 1 or 0. A cell that says -1 stays -1, so that a column with all three can be refused."""
        if rule and rule.filled:
            return f"(NOT {self._missing()} AND {self.text} NOT IN ('[]', '{{}}'))::TINYINT"
        if rule and rule.at_least is not None:
            number = (
                f"CASE WHEN {self.text} IS NULL THEN {self._refuse('', IF_FILLED)} ELSE {self.finite()} END"
            )
            return f"({number} >= {literal(rule.at_least)}::DOUBLE)::TINYINT"
        if rule and rule.one_of:
            return f"({self.is_one_of(rule.one_of)})::TINYINT"
        fix = (
            "For a rating or a count, write `label: {column: NAME, at_least: N}` in the spec, and for words "
            f"`label: {{column: NAME, one_of: [WORD]}}`. {IF_FILLED} {ONE_ROW}"
        )
        return self._or_refuse(self.flag(), "0/1, -1/1, true/false or yes/no", fix)

    def is_one_of(self, words: list[str]) -> str:
        """Whether the cell is one of the words. A word that is a number matches every spelling of it."""
        texts = ", ".join(f"lower({literal(word.strip())})" for word in words)
        numbers = ", ".join(f"try_cast({literal(word)} AS DOUBLE)" for word in words)
        return f"coalesce(lower({self.text}) IN ({texts}) OR {self._number()} IN ({numbers}), false)"

    def flag(self) -> str:
        """The cell as 1, 0 or -1, or NULL unless it says yes or no."""
        digits = f"CASE {self._number()} WHEN 1 THEN 1 WHEN 0 THEN 0 WHEN -1 THEN -1 END"
        return f"coalesce(try_cast({self.text} AS BOOLEAN)::TINYINT, {digits})::TINYINT"

    def time(self) -> str:
        """The time in epoch milliseconds. Text without a zone is in the database's zone."""
        return self._or_refuse_time(self.try_time(self.file.reading.time_format))

    def real_time(self, time: str) -> str:
        """The SQL for this cell's `time`, checked not to be a placeholder such as 9999-12-31."""
        return (
            f"CASE WHEN {time} BETWEEN {CALENDAR_MS} THEN {time} ELSE {self._refuse('a real time', '')} END"
        )

    def other_time(self) -> str:
        """The time in a further column, which need not be written as the first one is."""
        form = self.file.reading.time_format
        value = f"coalesce({self.try_time(form)}, {self.try_time(None)})" if form else self.try_time(None)
        return self._or_refuse_time(value)

    def optional_time(self) -> str:
        """The time in a further column as a float, or NaN when it is missing."""
        return f"CASE WHEN {self._missing()} THEN {NAN} ELSE {self.other_time()}::DOUBLE END"

    def arrival(self, shown: str) -> str:
        """The time at which an outcome arrived. It may lack the fraction of a second that `shown` has."""
        time = f"CASE WHEN NOT ({self._missing()}) THEN {self.real_time(self.other_time())} END"
        in_order = f"CASE WHEN {time} >= {shown} // 1000 * 1000 THEN greatest({time}, {shown}) END"
        return self._or_refuse(
            in_order, "the time of its row's outcome, which cannot be before the row's own"
        )

    def lacks_zone(self) -> str:
        """Whether the cell's `time` depends on the database's zone."""
        form = self.file.reading.time_format
        if form:
            return str(not (form in MILLISECONDS or "%z" in form.lower() or LITERAL_ZONE.search(form)))
        has_zone = rf"regexp_matches({self.text}, ':\d\d(\.\d+)? ?(Z|[-+]\d\d|[A-Za-z]{{3}})')"
        return f"({self._number()} IS NULL AND NOT {has_zone})"

    def try_time(self, form: str | None) -> str:
        """The time, or NULL unless the cell has this format or, with none, has one reading."""
        number = self._number()
        if form in MILLISECONDS:
            return f"try_cast({number} * {MILLISECONDS[form]} AS BIGINT)"
        written = f"epoch_ms({self._calendar(form, 'TIMESTAMPTZ')})"
        if form:
            return written
        scaled = [f"{number} * {factor}" for factor in MILLISECONDS.values()]
        plausible = "{:g} AND {:g}".format(*PLAUSIBLE_MS)
        epoch = " ".join(f"WHEN {ms} BETWEEN {plausible} THEN ({ms})::BIGINT" for ms in scaled)
        could_be_hour = (
            f"{number} BETWEEN 2e9 AND 2.1e9 AND try_strptime({self.text}, '%Y%m%d%H') IS NOT NULL"
        )
        return f"CASE WHEN {could_be_hour} THEN NULL {epoch} ELSE {written} END"

    def day(self, form: str | None) -> str:
        fix = "Set `day_format` in the spec to a pattern such as '%d/%m/%Y'."
        return self._or_refuse(self._calendar(form, "DATE"), "a date with one reading", fix)

    def items(self) -> str:
        """A list's items, each spelt as an id is."""
        return f"list_transform({self.written_items()}, lambda s: {self._exact('s')})"

    def written_items(self) -> str:
        """A list's items as texts. Brackets and quotes go, so that `['a', 'b']` equals `a|b`."""
        x, separator = self.value, self.file.reading.list_separator
        pieces = f"regexp_split_to_array({x}, '[,|;]')"
        if separator:
            pieces = f"string_split({x}, {literal(separator)})"
        is_array = f"CASE WHEN {x}[1] = '[' THEN json_valid({x}) END"
        either = f"CASE WHEN {is_array} THEN json_extract_string({x}, '$[*]') ELSE {pieces} END"
        trimmed = f"""list_transform({either}, lambda s: trim(nfc_normalize(s), ' []{{}}"'''))"""
        return f"list_filter({trimmed}, lambda s: s NOT IN ('', 'NaN'))"

    def words(self) -> str:
        """A text's words in lower case. In a script with no spaces, each pair of letters is a word."""
        spaced = rf"regexp_replace(lower(nfc_normalize({self.value})), '({UNSPACED}+)', ' \1 ', 'g')"
        runs = rf"regexp_extract_all({spaced}, '[\pL\pN][\pL\pM\pN]*|\p{{So}}')"
        pairs = "list_transform(range(1, greatest(length(run), 2)), lambda i: substring(run, i, 2))"
        split = f"CASE WHEN regexp_matches(run, '^{UNSPACED}') THEN {pairs} ELSE [run] END"
        return f"flatten(list_transform({runs}, lambda run: {split}))"

    def vector_items(self) -> str:
        """A vector's numbers as texts. NULL or empty when it is missing."""
        x = self.text
        if self.file.reading.list_separator:
            x = f"replace({x}, {literal(self.file.reading.list_separator)}, ' ')"
        if self._decimal == ",":
            x = f"replace({x}, ',', '.')"
        pieces = rf"""regexp_extract_all({x}, '[^\s,|;"\[\](){{}}]+')"""
        return f"CASE WHEN NOT {self._missing()} THEN coalesce({_spark_vector(self.text)}, {pieces}) END"

    def vector(self, length: int) -> str:
        """The cell as `length` floats, all NaN when it is missing."""
        items = self.vector_items()
        number = "try_cast(s AS FLOAT)"
        is_gap = f"isinf({number}) OR lower(s) IN {MISSING}"
        entry = f"CASE WHEN isfinite({number}) THEN {number} WHEN {is_gap} THEN 'nan' END"
        floats = f"list_transform({items}, lambda s: ({entry})::FLOAT)"
        fix = (
            "A vector has the same length in every row, and its numbers are separated as a list's items are."
        )
        return f"""CASE WHEN coalesce(len({items}), 0) = 0 THEN {blank_vector(length)}
                        WHEN len({items}) = {length} AND list_count({floats}) = {length} THEN {floats}
                        ELSE {self._refuse(f"a vector of {length} numbers", fix)} END"""

    def _exact(self, text: str) -> str:
        """An id's one spelling. A float that may stand for several ids is refused."""
        is_rounded = ids.is_rounded(text, self.file.float_bits(self.column))
        refusal = self._refuse("an exact id", LOST_DIGITS)
        return f"CASE WHEN {is_rounded} THEN {refusal} ELSE {ids.whole(text, self._decimal)} END"

    def _calendar(self, form: str | None, kind: str) -> str:
        x = self.text
        if form:
            if kind == "TIMESTAMPTZ":
                x, form = _with_offset(x, form)
            return _with_century(f"try_strptime({x}, {literal(form)})::{kind}")

        # DuckDB alone would read 03/04/22 as a day in the year 3, and BST as the time in Bangladesh.
        is_iso = rf"regexp_matches({x}, '^\d{{4}}[-/]') AND right({x}, 3) NOT IN {AMBIGUOUS_ZONES}"
        tight_offset = rf"regexp_replace({x}, ' (Z|[-+]\d\d(:?\d\d)?)$', '\1')"
        iso = f"coalesce(try_cast({x} AS {kind}), try_cast({tight_offset} AS {kind}))"

        is_compact = f"strlen({x}) = 8 AND {x} BETWEEN '19' AND '21'"
        names_month = rf"regexp_matches({x}, '^[A-Za-z]|^\d+[ -][A-Za-z]')"
        forms = ", ".join(f"'{day}{time}'" for day in PLAIN_DAYS for time in PLAIN_TIMES)
        spelled = _with_century(f"try_strptime({x}, [{forms}])::{kind}")
        return f"""CASE WHEN {is_iso} THEN {iso}
                        WHEN {is_compact} THEN try_strptime({x}, '%Y%m%d')::{kind}
                        WHEN {names_month} THEN {spelled} END"""

    def _number(self) -> str:
        x = f"translate({self.text}, ',.', '.,')" if self._decimal == "," else self.text
        plain = f"try_cast({x} AS DOUBLE)"
        is_grouped = f"regexp_full_match({x}, '-?[1-9]\\d{{0,2}}(,\\d{{3}})+(\\.\\d*)?')"
        ungrouped = f"try_cast(replace({x}, ',', '') AS DOUBLE)"
        if self._decimal is None:  # 3,5 and 1,234.5 have one reading, and 1,234 has two.
            has_point = f"WHEN contains({x}, '.') THEN {ungrouped}"
            with_comma = f"try_cast(replace({x}, ',', '.') AS DOUBLE)"
            return f"coalesce({plain}, CASE WHEN NOT {is_grouped} THEN {with_comma} {has_point} END)"
        return f"coalesce({plain}, CASE WHEN {is_grouped} THEN {ungrouped} END)"

    def _missing(self) -> str:
        return f"({self.text} IS NULL OR lower({self.text}) IN {MISSING})"

    def _or_refuse_number(self, value: str) -> str:
        fix = "If it has separators, set `decimal` in the spec to '.' or ','. Text is a `category`."
        return self._or_refuse(value, "a number", fix)

    def _or_refuse_time(self, value: str) -> str:
        units = ", ".join(MILLISECONDS)
        fix = (
            "If it is a time, set `time_format` in the spec to a pattern such as '%d/%m/%Y %H:%M' (%y is a "
            f"year of two digits, and %z an offset), or to one of {units}."
        )
        return self._or_refuse(value, "a time with one reading", fix)

    def _or_refuse(self, value: str, expected: str, fix: str = "") -> str:
        return f"coalesce({value}, {self._refuse(expected, fix)})"

    def _refuse(self, expected: str, fix: str) -> str:
        """An error about this cell. It begins with the row's number, which `RawFile.explaining` words."""
        column, begins = literal(f" column {self.column!r}"), self.file.row_start()
        advice = literal(f". {fix}".rstrip())
        cause = literal(f"`, which is not {expected}, in the row that begins: ")
        wrong = f"' holds `' || left({self.text}, 60) || {cause} || {begins} || {advice}"
        empty = f"' is empty in the row that begins: ' || {begins} || {advice}"
        return f"error(concat('@', _row, {column}, coalesce({wrong}, {empty})))"


def _with_offset(text: str, form: str) -> tuple[str, str]:
    """Return a time's SQL and its pattern, with any zone as an offset, which is all `strptime` heeds."""
    if "%z" in form:
        return f"regexp_replace({text}, '(Z|UTC|GMT)$', '+00')", form
    zone = LITERAL_ZONE.search(form)
    if zone and "%Z" not in form:
        return f"({text} || ' {zone['offset'] or '+00'}')", f"{form} %z"
    return text, form


def _spark_vector(text: str) -> str:
    """Return SQL for the numbers of a Spark ML vector, dense or sparse, as texts, and else NULL."""
    as_struct = r"""'{"size": \1, "indices": \2, "values": \3}'"""
    struct = f"regexp_replace({text}, '{SPARSE_VECTOR}', {as_struct})"
    shape = """'{"size": "BIGINT", "indices": ["BIGINT"], "values": ["VARCHAR"]}'"""

    # One number more than the limit is enough to have a huge vector refused.
    places = f"range(least(v.size, {MAX_VECTOR_LENGTH + 1}))"
    sparse = f"list_transform({places}, lambda i: coalesce(v.values[list_position(v.indices, i)], '0'))"
    dense = "list_transform(v.values, lambda s: coalesce(s, 'nan'))"
    numbers = f"CASE WHEN v.size IS NOT NULL AND v.indices IS NOT NULL THEN {sparse} ELSE {dense} END"
    parsed = f"list_transform([try(json_transform({struct}, {shape}))], lambda v: {numbers})[1]"
    return f"CASE WHEN {text}[1] IN ('{{', '(') THEN {parsed} END"


def _with_century(moment: str) -> str:
    """Return SQL for the moment, or NULL if its year lacks a century: %Y takes 24 for the year 24."""
    return f"CASE WHEN year({moment}) >= 100 THEN {moment} END"


def blank_vector(length: int) -> str:
    return f"list_resize([]::FLOAT[], {length}, 'nan'::FLOAT)"
