"""Side tables: what is known of each user, item or category, perhaps in several versions."""

from frozen.contracts import KEYS, Column
from frozen.data.read import kinds
from frozen.data.read.kinds import Lengths
from frozen.data.read.raw_file import RawFile
from frozen.data.read.reader import any_of, open_table
from frozen.data.read.sql import Database, aliased, one_value, quoted
from frozen.data.read.values import Cell
from frozen.data.spec.columns import VALID_FROM
from frozen.data.spec.cuts import DAY_MS
from frozen.data.spec.layout import declared, side_key
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError

NEARLY_ALL = 0.99
WRITTEN_MIDNIGHT = r"[ T]00:00(:00(\.0+)?)? ?(Z|[-+][\d:]+)$"
"""Midnight with an offset, which need not be that of the spec's zone."""


class Side:
    """The files of one side table, and their loading into DuckDB."""

    def __init__(self, db: Database, spec: Spec, name: str) -> None:
        self.db = db
        self.name = name
        self.table = f"{name}_side"
        self.side = spec.side_reading(name)
        self.key = self.side.key or (spec.user if name == "user" else spec.item)
        self._joined_by = side_key(spec, name)
        self.columns = declared(spec, name)
        self.files = open_table(
            db, self.side.file, self.side, any_of(self.key), likely_separator=spec.separator
        )

    def load(self, lengths: Lengths) -> str:
        """Load the files, and return a query for the table by hashed key. Row 0 serves ids that it lacks."""
        rows = 0
        for number, file in enumerate(self.files):
            fields = self._identity(file)
            if self.side.valid_from:
                fields["_written"] = Cell(file, self.side.valid_from).text
            for column, header in self.columns.items():
                fields[column.name] = kinds.typed(Cell(file, header), column, lengths)
            statement = f"INSERT INTO {self.table}" if number else f"CREATE TABLE {self.table} AS"
            rows += file.execute(f"{statement} {file.select(aliased(fields))}")[0][0]
        if not rows:
            raise AssayError(f"{self.side.file} has no rows.")
        self._check_unique()
        if self.side.valid_from and self.side.date_is == "end":
            self._start_after_dates()

        identity = [self._joined_by]
        blanks = ["NULL"]
        if self.side.valid_from:
            identity.append(Column(VALID_FROM, "number", "context"))
            blanks += ["0", "NULL"]
        blanks += [kinds.blank(column, lengths) for column in self.columns]
        self.db.execute(f"INSERT INTO {self.table} VALUES ({', '.join(blanks)})")

        order = ", ".join(quoted(column.name) for column in identity)
        return f"FROM ({kinds.hashed(self.table, [*identity, *self.columns])}) ORDER BY {order}"

    def _start_after_dates(self) -> None:
        """Make each version that is dated by a day start when that day ends, as it may hold its outcomes.

        A time of midnight is a date if nearly all the table's times are. Among real times it is a real one.
        """
        local_day = f"to_timestamp({VALID_FROM} // 1000)::DATE"
        is_local = f"{VALID_FROM} = epoch_ms({local_day}::TIMESTAMPTZ)"
        is_foreign = f"{VALID_FROM} % {DAY_MS} = 0 OR regexp_matches(_written, '{WRITTEN_MIDNIGHT}')"
        is_midnight = f"({is_local} OR {is_foreign})"
        has_no_time = r"NOT contains(_written, ':') AND len(regexp_extract_all(_written, '\d')) <= 8"

        at_midnight = one_value(self.db, f"SELECT avg({is_midnight}::INT) FROM {self.table}")
        is_date = is_midnight if at_midnight >= NEARLY_ALL else f"{has_no_time} AND {is_local}"

        # Another zone's midnight may stand for that zone's day or for the spec's, so both must have ended.
        foreign_day = f"epoch_ms({VALID_FROM} + {DAY_MS // 2})::DATE"
        both_ended = f"greatest({VALID_FROM} + {DAY_MS}, epoch_ms(({foreign_day} + 1)::TIMESTAMPTZ))"
        end = f"CASE WHEN {is_local} THEN epoch_ms(({local_day} + 1)::TIMESTAMPTZ) ELSE {both_ended} END"
        start = f"CASE WHEN {is_date} THEN {end} ELSE {VALID_FROM} END"

        # A day may end just as another version starts, which is then the later one.
        key = quoted(self._joined_by.name)
        latest = f"row_number() OVER (PARTITION BY {key}, _start ORDER BY {VALID_FROM} DESC) = 1"
        versions = f"FROM (SELECT *, {start} AS _start FROM {self.table}) QUALIFY {latest}"
        moved = f"SELECT * EXCLUDE (_start) REPLACE (_start AS {VALID_FROM}) FROM ({versions})"
        self.db.execute(f"CREATE OR REPLACE TABLE {self.table} AS {moved}")

    def _identity(self, file: RawFile) -> dict[str, str]:
        """Return the columns that tell one row from another."""
        cell, name = Cell(file, self.key), self._joined_by.name
        as_category = f"CASE WHEN {cell.required_id()} IS NOT NULL THEN {cell.category()} END"
        fields = {name: cell.required_id() if name in KEYS else as_category}
        if self.side.valid_from:
            fields[VALID_FROM] = Cell(file, self.side.valid_from).other_time()
        return fields

    def _check_unique(self) -> None:
        names = ", ".join(map(quoted, self._identity(self.files[0])))
        repeated = f"SELECT {names} FROM {self.table} GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1"
        twice = self.db.execute(repeated).fetchone()
        if twice:
            first, second, *_ = self._places(twice)
            if self.side.valid_from:
                problem = f"has two versions of the key {twice[0]!r} with one {self.side.valid_from!r}"
                cure = "Keep one of them."
            else:
                problem = f"has the duplicate key {twice[0]!r}"
                cure = (
                    "Keep one row an id or, if the rows are versions, name their time column as `valid_from`."
                )
            raise AssayError(
                f"{self.side.file}: column {self.key!r} {problem}, in {first} and in {second}. {cure}"
            )

    def _places(self, identity: tuple[object, ...]) -> list[str]:
        places = []
        for file in self.files:
            fields = self._identity(file)
            numbered = file.select(f"{aliased(fields)}, row_number() OVER () AS _number")
            same = " AND ".join(f"{quoted(name)} = ?" for name in fields)
            first_two = f"SELECT _number FROM ({numbered}) WHERE {same} LIMIT 2"
            rows = self.db.execute(first_two, identity).fetchall()
            part = f" of {file.path.name}" if len(self.files) > 1 else ""
            places += [file.place(row) + part for (row,) in rows]
        return places
