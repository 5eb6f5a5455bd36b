"""What a log and the tables beside it seem to hold. These are suggestions for a person to check."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from frozen.contracts import Kind
from frozen.data.dataset.manifest import LEAST_USERS
from frozen.data.read.raw_file import RawFile
from frozen.data.read.reader import DelimitedFile, any_of, open_table
from frozen.data.read.sql import Database, one_value
from frozen.data.read.values import MISSING_IDS, Cell
from frozen.data.spec.spec import squash
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 2_000_000
MAX_SIDE_TABLES = 20
MAX_CATEGORIES = 30
"""With more values than this, a column of numbers is a number, and one of several words is text."""
MAX_LABEL_WORDS = 12
MAX_FIELDS = 100
"""An object with more is taken for a map."""
NUMBER = re.compile(r"-?[\d.]+|[\d/-]+")
NO_NAME = re.compile(r".*\d:\d\d.*|\d{8,}(\.\d+)?|\S+@\S+\.\S+")
TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson"}
NAMES = {
    "user": "(user|customer|member|visitor|account|u)id|user|customer|member|visitor",
    "item": "(item|video|movie|product|article|content|song|track|ad|doc|i)(id)?|sku",
    "time": "(event|impression)?(timestamp|time|ts|datetime)(ms|s|utc)?|(created|shown)at",
    "day": "(event)?(date|day|dt)",
    "label": "label|target|y",
}
"""Headers that usually hold each key, as patterns over `squash`ed names."""
ANY_KEY = "|".join(NAMES[key] for key in ("user", "item", "time"))
LIST_PATTERNS = {None: r"^[^(]*[,|;]\S[^)]*$|^\[.*\]$", "^": r"^\S+\^\S+$", " ": r"^(\S*\d\S*)( \S*\d\S*)+$"}
"""Cells that look like lists, by the `list_separator` that they need."""


@dataclass(frozen=True)
class ColumnGuess:
    name: str
    kind: Kind
    binary: bool = False
    threshold: float | None = None
    """For a number that is not binary, its median."""
    words: tuple[str, ...] = ()
    """For a column of a few words, those words, rarest first."""
    list_separator: str | None = None
    has_gaps: bool = False
    """For a time, whether it is empty in some rows, as that of a purchase is."""


@dataclass(frozen=True)
class SideTableGuess:
    source: str
    """`user`, `item`, or `table` for one that another category joins."""
    key: str
    path: Path
    columns: list[ColumnGuess]
    valid_from: str | None


def open_log(db: Database, path: Path, encoding: str) -> tuple[list[RawFile], bool]:
    """Return the log's files, and whether they have a header. If not, their columns get numbers for names."""
    files = open_table(db, path, Reading(encoding=encoding), ANY_KEY)
    first = files[0]
    if not isinstance(first, DelimitedFile) or not _is_a_row(first.header, first.lines.has_keys):
        return files, True
    header = [f"column{number}" for number in range(1, len(first.lines.header) + 1)]
    return open_table(db, path, Reading(encoding=encoding, header=header), any_of(*header)), False


def _is_a_row(first_line: list[str], has_keys: bool) -> bool:
    """Return whether a file's first line is data, and not a header.

    A row may hold a word such as `video`, and a header a year. No header holds a time or an address.
    """
    has_number = any(NUMBER.fullmatch(cell) for cell in first_line)
    return any(NO_NAME.fullmatch(cell) for cell in first_line) or (has_number and not has_keys)


def named(file: RawFile, key: str) -> str | None:
    """Return the one column that is named as this key usually is. A type after a colon does not count."""
    matches = [name for name in usable(file) if re.fullmatch(NAMES[key], squash(name.partition(":")[0]))]
    best = [name for name in matches if squash(name).endswith("id")] or matches
    return best[0] if len(best) == 1 else None


def usable(file: RawFile) -> list[str]:
    """Return the names that a spec could use: each column with a name of its own, and a struct's fields."""
    names = []
    for at, name in enumerate(file.header):
        if at not in file.unnamed and file.matches(name) == [at]:
            leaves = file.leaves(name)
            is_vector = {f"{name}.type", f"{name}.values"} <= set(leaves)
            is_whole = is_vector or len(leaves) > MAX_FIELDS
            names += [name] if is_whole else [leaf for leaf in leaves if len(file.locations(leaf)) == 1]
    return names


def sample(files: list[RawFile]) -> None:
    """Put the first rows in the table `head`, which the functions below read."""
    first = files[0]
    wanted = min(SAMPLE_ROWS, SAMPLE_CELLS // len(first.header))
    [(rows,)] = first.execute(f"CREATE OR REPLACE TABLE head AS {first.select('*')} LIMIT {wanted}")
    for file in files[1:]:
        if rows < wanted and file.header == first.header and usable(file) == usable(first):
            rows += file.execute(f"INSERT INTO head {file.select('*')} LIMIT {wanted - rows}")[0][0]


def guess_columns(file: RawFile, leaving_out: set[str | None]) -> list[ColumnGuess]:
    return [_guess(Cell(file, name)) for name in usable(file) if name not in leaving_out]


def without_personal_values(file: RawFile, guess: ColumnGuess, user: str | None) -> ColumnGuess:
    """Return the guess without the words that few users have, and with a round threshold."""
    if guess.threshold is not None:
        return replace(guess, threshold=float(f"{guess.threshold:.2g}"))
    if not guess.words:
        return guess
    shared = set()
    if user:
        users = f"count(DISTINCT {Cell(file, user).text})"
        many = min(LEAST_USERS, max(one_value(file.db, f"SELECT {users} FROM head") // 2, 2))
        frequent = f"SELECT {Cell(file, guess.name).text} FROM head GROUP BY 1 HAVING {users} >= {many}"
        shared = {word for (word,) in file.db.execute(frequent).fetchall()}
    return replace(guess, words=tuple(word if word in shared else "WORD" for word in guess.words))


def has_gaps(file: RawFile, ids: str) -> bool:
    return bool(one_value(file.db, f"SELECT bool_or({Cell(file, ids).is_missing_id()}) FROM head"))


def has_repeats(file: RawFile, columns: list[str]) -> bool:
    cells = ", ".join(Cell(file, column).text for column in columns)
    return bool(one_value(file.db, f"SELECT count(*) > count(DISTINCT hash({cells})) FROM head"))


def propose_split(files: list[RawFile], time: str) -> tuple[str, str] | None:
    """Return where validation and test begin for a 70/15/15 split of the rows: days, or else minutes."""
    for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M"):
        counts: dict[str, int] = {}
        for file in files:
            step = f"strftime(to_timestamp({Cell(file, time).time()} // 1000), '{form}')"
            for start, rows in file.execute(f"{file.select(f'{step}, count(*)')} GROUP BY 1"):
                counts[start] = counts.get(start, 0) + rows
        if len(counts) >= 3:
            starts = sorted(counts)
            share_before = np.cumsum([0, *(counts[start] for start in starts[:-1])]) / sum(counts.values())
            test = 2 + int(np.abs(share_before[2:] - 0.85).argmin())
            valid = 1 + int(np.abs(share_before[1:test] - 0.7).argmin())
            return starts[valid], starts[test]
    return None


def side_tables(
    db: Database, log: Path, keys: dict[str, str | None], columns: list[ColumnGuess], encoding: str
) -> list[SideTableGuess]:
    """Return the tables beside the log that join it: by the user, the item, or else by another category."""
    beside = [
        path for path in sorted(log.parent.iterdir()) if TABLE_SUFFIXES & set(path.suffixes) and path != log
    ]
    ids = {source: keys[source] or "" for source in ("user", "item") if keys[source]}
    found, others = [], {}
    for path in beside[:MAX_SIDE_TABLES]:
        with suppress(AssayError):  # An unreadable table is just not suggested.
            files = open_table(db, path, Reading(encoding=encoding), ANY_KEY)
            shared = [source for source, name in ids.items() if files[0].has(name)]
            if len(shared) == 1:
                found.append(_guess_side_table(files, path, shared[0], ids[shared[0]]))
            elif not shared:
                others[path] = files

    known = [each for table in (columns, *(side.columns for side in found)) for each in table]
    for path, files in others.items():
        with suppress(AssayError):
            for key in (each.name for each in known if each.kind == "category" and files[0].has(each.name)):
                table = _guess_side_table(files, path, "table", key)
                if table.valid_from or not has_repeats(files[0], [key]):
                    found.append(table)
                    break
    return found


def _guess_side_table(files: list[RawFile], path: Path, source: str, key: str) -> SideTableGuess:
    file = files[0]
    sample(files)
    columns = guess_columns(file, {key, file.header[file.position(key)]})

    # A key that repeats, but never at one time, has versions.
    times = [column.name for column in columns if column.kind == "time"] if has_repeats(file, [key]) else []
    valid_from = next((name for name in times if not has_repeats(file, [key, name])), None)
    return SideTableGuess(
        source, key, path, [column for column in columns if column.name != valid_from], valid_from
    )


def _guess(cell: Cell) -> ColumnGuess:
    db, x, name = cell.file.db, cell.text, cell.column
    filled = f"FROM head WHERE {x} NOT IN {MISSING_IDS}"
    is_id = squash(name.partition(":")[0]).endswith("id")
    [(distinct, numeric, binary, timed, median, is_whole)] = db.execute(
        f"""SELECT count(DISTINCT {x}), bool_and({cell.looks_numeric()}), bool_and({cell.flag()} IS NOT NULL),
                   bool_and({cell.try_time(None)} IS NOT NULL),
                   quantile_disc(try_cast({x} AS DOUBLE), 0.5), NOT bool_or(try_cast({x} AS DOUBLE) % 1 <> 0)
            {filled}"""
    ).fetchall()

    if binary and distinct == 2:
        return ColumnGuess(name, "category", binary=True)
    if timed and not is_id:
        return ColumnGuess(name, "time", has_gaps=has_gaps(cell.file, name))
    if numeric:
        kind: Kind = "number" if (distinct > MAX_CATEGORIES or not is_whole) and not is_id else "category"
        return ColumnGuess(name, kind, threshold=median if distinct > 2 and median else None)
    if not distinct:
        return ColumnGuess(name, "category")
    return _guess_words(cell, f"FROM ({filled} LIMIT 2000)", distinct)


def _guess_words(cell: Cell, rows: str, distinct: int) -> ColumnGuess:
    db, x, name = cell.file.db, cell.text, cell.column
    items = cell.vector_items()
    all_numbers = (
        f"bool_and(list_count(list_transform({items}, lambda s: try_cast(s AS FLOAT))) = len({items}))"
    )
    one_length = f"min(len({items})) = max(len({items})) AND min(len({items})) > 1"
    if one_value(db, f"SELECT {all_numbers} AND {one_length} AND bool_or(contains({x}, '.')) {rows}"):
        return ColumnGuess(name, "vector")

    for separator, pattern in LIST_PATTERNS.items():
        if one_value(db, f"SELECT avg(regexp_matches({x}, '{pattern}')::INT) {rows}") > 0.05:
            return ColumnGuess(name, "list", list_separator=separator)

    # A script without spaces shows by its three bytes to a letter.
    spaced = f"avg((contains({x}, ' ') OR strlen({x}) > 2 * length({x}))::INT)"
    if distinct > MAX_CATEGORIES and one_value(db, f"SELECT {spaced} {rows}") > 0.5:
        return ColumnGuess(name, "text")
    if not 1 < distinct <= MAX_LABEL_WORDS:
        return ColumnGuess(name, "category")
    words = db.execute(
        f"SELECT {x} FROM head WHERE {x} IS NOT NULL GROUP BY 1 ORDER BY count(*), 1"
    ).fetchall()
    return ColumnGuess(name, "category", words=tuple(word for (word,) in words))
