"""CSV, TSV and their kin: find the header, and account for every line after it.

DuckDB can pass over rows without a word when a quote mark is out of place. So Python reads each
line first, and hands DuckDB a copy in which every row is known to be whole.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import pyarrow as pa

from frozen.data.spec.spec import squash
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = (",", "\t", ";", "|", "::", "\x01")
MAX_TITLE_LINES = 10
MAX_LINE_CHARACTERS = 2_000_000

csv.field_size_limit(MAX_LINE_CHARACTERS)


def compression_of(path: Path) -> str | None:
    """Return the name of the codec that the file's suffix stands for, in upper or lower case."""
    try:
        return str(pa.Codec.detect(path.name.lower()).name)
    except (TypeError, ValueError):
        return None


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open the file as text, unpacked and decoded, with every kind of line end read as one."""
    try:
        with pa.input_stream(path, compression=compression_of(path), buffer_size=1 << 20) as stream:
            yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
    except UnicodeError:
        raise AssayError(
            f"{path} is not {encoding} text. Name its `encoding` (cp1252 and utf-16 are common), "
            "or save it as UTF-8. Assay reads CSV, TSV, JSON lines and Parquet, and unpacks .gz, .bz2, "
            ".lz4 and .zst."
        ) from None
    except OSError as error:
        raise AssayError(f"cannot read {path}: {error}") from None


@dataclass(frozen=True)
class Copy:
    """How to read the checked copy, which has no header."""

    rows: int
    separator: str
    quote: str


class Malformed(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line} {problem}")
        self.line = line


class Delimited:
    """A delimited text file, with its header and its separator found."""

    def __init__(self, path: Path, reading: Reading, keys: str, separators: tuple[str, ...]) -> None:
        """`keys` matches the `squash`ed names of columns that the header should have."""
        self.path = path
        self.reading = reading
        self._escape: str | None = None
        self.quote = '"' if reading.quote is None else reading.quote
        with open_text(path, reading.encoding) as text:
            top = [text.readline(MAX_LINE_CHARACTERS) for _ in range(MAX_TITLE_LINES + 1)]

        def header_score(at: int, separator: str) -> tuple[int, bool, int, bool, int]:
            """Return a key that is highest for the likeliest header line and separator."""
            cells, _ = self._split(top[at:], separator)
            named = len({squash(cell) for cell in cells if re.fullmatch(keys, squash(cell))})
            if reading.header and named < min(2, len(keys.split("|"))):
                named = 0  # one cell of a row may happen to say "item"
            has_declared_width = not reading.header or len(cells) == len(reading.header)
            return named, any(cells), -at, has_declared_width, len(cells)

        # The header is the first line that has most of the keys. Any lines above it are a title.
        choices = [(at, separator) for at in range(len(top)) for separator in separators]
        at, self.separator = max(choices, key=lambda choice: header_score(*choice))
        self.has_keys = header_score(at, self.separator)[0] > 0
        self.header, header_lines = self._split(top[at:], self.separator)
        self._skip = at + header_lines
        self._header_is_quoted = top[at].lstrip().startswith(self.quote)
        if reading.header and not self.has_keys:
            self.header, self._skip, self._header_is_quoted = reading.header, 0, False
        self._title = top[:at] if self.has_keys else []
        self._is_quoted = False

    def copy_to(self, copy: Path) -> Copy:
        """Write the rows to `copy`. Raises unless the file has exactly one good reading."""
        try:
            self._check_title()
            return self._copy_unambiguous(copy)
        except Malformed as error:
            raise AssayError(f"{self.path}: {error}") from None

    def line_of(self, row: int) -> int:
        """Return the line on which a row of the copy begins. Both count from 1."""
        rows = self._quoted_rows() if self._is_quoted else self._plain_rows()
        return next(islice(rows, row - 1, None))[0]

    def _check_title(self) -> None:
        """Raise if a line above the header looks like a row, as happens when a file is sorted."""
        for number, line in enumerate(self._title, 1):
            cells, _ = self._split([line], self.separator)
            if len(cells) == len(self.header) > 2 and all(cells[:3]) and any(map(str.isdecimal, cells)):
                raise Malformed(
                    number, "looks like a row, but stands above the header. Move it, or remove it."
                )

    def _copy_unambiguous(self, copy: Path) -> Copy:
        if not self._may_be_quoted():
            return self._copy_plain(copy)
        if self.reading.quote is not None or self._header_is_quoted:
            return self._copy_quoted(copy)

        try:
            quoted = self._copy_quoted(copy)
        except Malformed as as_quoted:
            # Then the quote marks may be part of the text, as inch marks are.
            try:
                return self._copy_plain(copy)
            except Malformed as as_plain:
                raise max(as_quoted, as_plain, key=lambda error: error.line) from None

        with suppress(Malformed):
            if sum(1 for _ in self._plain_rows()) != quoted.rows:
                raise self._ambiguous_quote()
        return quoted

    def _may_be_quoted(self) -> bool:
        return bool(self.quote) and len(self.separator) == 1 and self._contains(self.quote)

    def _contains(self, marks: str) -> bool:
        """Return whether `marks` occurs below the header. Many writers quote only the header."""
        with open_text(self.path, self.reading.encoding) as text:
            for _ in range(self._skip):
                text.readline()
            return any(marks in chunk for chunk in iter(lambda: text.read(1 << 20), ""))

    def _copy_plain(self, copy: Path) -> Copy:
        self._is_quoted = False
        rows = 0
        with copy.open("w", encoding="utf-8", newline="") as file:
            for _, line in self._plain_rows():
                file.write(line)
                rows += 1
        return Copy(rows, self.separator, "")

    def _copy_quoted(self, copy: Path) -> Copy:
        """Copy quoted rows. An inner quote mark is doubled or, as Spark writes it, follows a backslash."""
        try:
            return self._copy_cells(copy)
        except Malformed:
            if not self._contains(f"\\{self.quote}"):
                raise
            self._escape = "\\"
            return self._copy_cells(copy)

    def _copy_cells(self, copy: Path) -> Copy:
        self._is_quoted = True
        rows = 0
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            for _, cells in self._quoted_rows():
                writer.writerow(cells)
                rows += 1
        return Copy(rows, ",", '"')

    def _plain_rows(self) -> Iterator[tuple[int, str]]:
        """Yield each row's line number and line, taking quote marks for text."""
        separator, wanted = self.separator, len(self.header) - 1
        with open_text(self.path, self.reading.encoding) as text:
            for number, line in enumerate(islice(text, self._skip, None), self._skip + 1):
                # Nearly every line passes the first test, which spares splitting it.
                if line.count(separator) == wanted and line[0].isalnum():
                    yield number, line
                    continue
                cells = self._checked_cells(number, line.removesuffix("\n").split(separator))
                if cells:
                    yield number, separator.join(cells) + "\n"

    def _quoted_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's first line number and cells, as RFC 4180 reads them."""
        with open_text(self.path, self.reading.encoding) as text:
            reader = self._reader(islice(text, self._skip, None), self.separator)
            number = self._skip + 1
            try:
                for record in reader:
                    is_whole = len(record) == len(self.header) and record[0][:1].isalnum()
                    cells = record if is_whole else self._checked_cells(number, record)
                    if cells:
                        yield number, cells
                    number = self._skip + reader.line_num + 1
            except csv.Error as error:
                cure = "If quote marks are part of the text, set `quote: none` in the spec."
                raise Malformed(
                    number, f"has a quoted cell that does not end properly ({error}). {cure}"
                ) from None

    def _checked_cells(self, number: int, cells: list[str]) -> list[str]:
        """Return the row's cells up to the header's width, or none for a blank row. Raise if it is ragged."""
        if not any(cell.strip() for cell in cells):
            return []
        width = len(self.header)
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            begins = self.separator.join(cells)[:80]
            raise Malformed(
                number,
                f"has {len(cells)} cells, but the header has {width}. It begins: {begins!r}. "
                "Mend the line, or check `separator` and `quote` in the spec.",
            )
        return cells[:width]

    def _ambiguous_quote(self) -> AssayError:
        rows = zip(self._quoted_rows(), self._plain_rows(), strict=False)
        multiline = (line for (line, cells), _ in rows if any("\n" in cell for cell in cells))
        number = next(multiline, self._skip + 1)
        return AssayError(
            f"{self.path}: the quote mark on line {number} may open a cell of several lines, or be "
            "part of the text. Set `quote: none` in the spec if each line is a row, or else "
            f"`quote: {self.quote!r}`."
        )

    def _split(self, lines: list[str], separator: str) -> tuple[list[str], int]:
        """Return the cells of the row that begins on the first line, and how many lines it takes."""
        cells, count = lines[0].split(separator), 1
        if self.quote and len(separator) == 1:
            with suppress(csv.Error):
                reader = self._reader(lines, separator)
                cells, count = next(reader, []), reader.line_num
        return [cell.strip() for cell in cells], count

    def _reader(self, lines: Iterator[str] | list[str], separator: str) -> "Reader":
        padded = separator != " "  # people type a space after a comma
        return csv.reader(
            lines,
            delimiter=separator,
            quotechar=self.quote,
            skipinitialspace=padded,
            escapechar=self._escape,
            strict=True,
        )
