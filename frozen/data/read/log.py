"""Loading a log's files into one typed table, in file order."""

from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from frozen.contracts import Column, Kind
from frozen.data.read import arrivals, decimal_marks, kinds, ranked_columns
from frozen.data.read.arrivals import Outcomes
from frozen.data.read.kinds import Lengths
from frozen.data.read.raw_file import RawFile, execute_on_all
from frozen.data.read.reader import EmptyFile, JsonFile, any_of, open_table
from frozen.data.read.sql import Database, aliased, one_value
from frozen.data.read.values import Cell
from frozen.data.spec.cuts import EPOCH, between
from frozen.data.spec.layout import declared, free_name
from frozen.data.spec.spec import NEEDS_NEGATIVES, ONE_ROW, Spec, squash
from frozen.errors import AssayError

KIND_SAMPLE = 50_000


class Log:
    def __init__(self, db: Database, spec: Spec, paths: list[Path]) -> None:
        self.db = db
        self.spec = spec
        keys = any_of(spec.user, spec.item, spec.time)
        self.files: list[RawFile] = []
        self.empty_files: list[Path] = []
        for path in paths:
            try:
                self.files += open_table(db, path, spec, keys)
            except EmptyFile:
                self.empty_files.append(path)
        if not self.files:
            raise EmptyFile(paths[0])
        JsonFile.share_keys(self.files)

        self._context = declared(spec, "context")
        for file in self.files:
            for key in (spec.user, spec.item, spec.time):
                file.position(key, if_missing=ONE_ROW)

    def first(self) -> tuple[date, int]:
        return self._end(min)

    def last(self) -> tuple[date, int]:
        """Return the last row's day, and its time in epoch milliseconds."""
        return self._end(max)

    def find_outcomes(self, test_start: date) -> Outcomes:
        """Return the columns that the spec does not name. Only development rows decide their kinds."""
        found: dict[str, Kind] = {}
        seen: set[str] = set()
        for file in self.files:
            self._check_roles(file, found)
            headers = [file.header[at] for at in self._undeclared(file)]
            new = [header for header in headers if squash(header) not in seen]
            seen.update(map(squash, new))
            if new:
                found |= self._infer_kinds(file, new, test_start)

        given = {squash(header): kind for header, kind in self.spec.outcomes.items()}
        outcomes, taken = {}, {column.name for column in declared(self.spec)}
        for header, kind in found.items():
            name = free_name(header, "outcome", taken)
            taken.add(name)
            outcomes[Column(name, given.get(squash(header), kind), "context")] = header
        return arrivals.for_blocks(self.spec, outcomes)

    def load(
        self,
        table: str,
        lengths: Lengths,
        outcomes: Outcomes | None,
        test_start: date = date.max,
        as_text: Sequence[str] = (),
    ) -> None:
        """Type the files into `table`. With `outcomes` None they are rows to score, and need no label.

        The columns in `as_text` are also kept as the file has them, as `_text0` and so on.
        """
        decimal_marks.check(self.files, self._number_columns(outcomes))

        def typed(file: RawFile) -> str:
            fields = self._shown_fields(file, lengths)
            fields |= {f"_text{at}": Cell(file, header).text for at, header in enumerate(as_text)}
            if outcomes is not None:
                fields |= self._outcome_fields(file, lengths, outcomes, test_start)
            return self._dated(file, aliased(fields))

        first, *others = self.files
        first.execute(f"CREATE TABLE {table} AS {typed(first)}")
        execute_on_all(others, lambda file: f"INSERT INTO {table} {typed(file)}")
        self.empty_files += [
            file.path for file in self.files if not file.execute(f"{file.select('1')} LIMIT 1")
        ]

        if outcomes is not None:
            settle_labels(self.db, table, self.spec.label.column)

    def count_words(self, test_start: date) -> dict[str, int]:
        """Return how many development rows hold each of the label's `one_of` words."""
        counts = dict.fromkeys(self.spec.label.one_of or [], 0)
        if not counts:
            return {}
        for file in self.files:
            cell = Cell(file, self.spec.label.column)
            tallies = ", ".join(f"count(*) FILTER ({cell.is_one_of([word])})" for word in counts)
            [found] = file.execute(f"{self._dated(file, tallies)} WHERE {between(None, test_start)}")
            counts = {word: counts[word] + more for word, more in zip(counts, found, strict=True)}
        return counts

    def has_local_times(self, start_ms: int, end_ms: int) -> bool:
        """Return whether any row in this span is stamped by a wall clock, with no zone."""
        for file in self.files:
            is_local = Cell(file, self.spec.time).lacks_zone()
            is_inside = f"_clock >= {start_ms} AND _clock < {end_ms}"
            if file.execute(f"{self._dated(file, '1')} WHERE {is_inside} AND {is_local} LIMIT 1"):
                return True
        return False

    def _number_columns(self, outcomes: Outcomes | None) -> list[str]:
        columns = self._context | (outcomes or {})
        headers = [header for column, header in columns.items() if column.kind == "number"]
        if outcomes is not None:
            hidden = [header for _, header in self.spec.hidden()]
            headers += filter(None, [*hidden, self.spec.incumbent, *self.spec.value_weights()])
        return headers

    def _end(self, extreme: Callable[[Sequence[int]], int]) -> tuple[date, int]:
        both = f"{extreme.__name__}(day), {extreme.__name__}(_clock)"
        ends = execute_on_all(self.files, lambda file: self._dated(file, both))
        filled = [end for end in ends if end[0] is not None]
        if not filled:
            raise AssayError(f"The log has no rows: {self.files[0].path}")
        day, clock = map(extreme, zip(*filled, strict=True))
        return date.fromordinal(EPOCH.toordinal() + day), clock

    def _dated(self, file: RawFile, expressions: str) -> str:
        """Return a query over the file's cells, and each row's `day` and `_clock`."""
        time = Cell(file, self.spec.time)
        day = "to_timestamp(_clock // 1000)::DATE"
        if self.spec.day:
            day = Cell(file, self.spec.day).day(self.spec.day_format)
        stamped = file.select(f"*, {time.time()} AS _stamp")
        timed = f"SELECT *, {time.real_time('_stamp')} AS _clock FROM ({stamped})"
        return f"SELECT {expressions} FROM (SELECT *, ({day} - DATE '{EPOCH}')::BIGINT AS day FROM ({timed}))"

    def _shown_fields(self, file: RawFile, lengths: Lengths) -> dict[str, str]:
        user = Cell(file, self.spec.user)
        user_id, anonymous = user.optional_id(), user.is_missing_id()
        fields = {
            "raw_user": f"coalesce({user_id}, '')",
            "raw_item": Cell(file, self.spec.item).required_id(),
            "_anonymous": anonymous,
            "_clock": "_clock",
            "day": "day",
        }
        if self.spec.group:
            # One request may name several users, and each has a list of their own.
            group = Cell(file, self.spec.group)
            visit = f"CASE WHEN {group.is_missing_id()} THEN '@' || _clock ELSE {group.optional_id()} END"
            known = f"concat(strlen({user_id}), ':', {user_id}, {group.required_id()})"
            fields["group"] = f"CASE WHEN {anonymous} THEN '0:' || {visit} ELSE {known} END"
        for column, header in self._context.items():
            fields[column.name] = kinds.typed(Cell(file, header), column, lengths)
        return fields

    def _outcome_fields(
        self, file: RawFile, lengths: Lengths, outcomes: Outcomes, test_start: date
    ) -> dict[str, str]:
        self._check_roles(file, {})
        fields = {"label": Cell(file, self.spec.label.column).label(self.spec.label)}
        if self.spec.incumbent:
            fields["incumbent"] = Cell(file, self.spec.incumbent).finite()
        fields |= ranked_columns.fields(self.spec, file)

        undeclared, fed = set(self._undeclared(file)), arrivals.rules(self.spec, outcomes)
        for column, header in outcomes.items():
            is_here = len(file.matches(header)) == 1 and file.position(header) in undeclared
            if not is_here:
                value = kinds.blank(column, lengths)
            elif column.kind == "category":
                value = Cell(file, header).outcome_category()
            elif column.name in fed:
                value = Cell(file, header).flag_or_number()
            else:
                value = kinds.typed(Cell(file, header), column, lengths)
            # No history holds test rows, so their outcomes are parsed only for feedback.
            is_read = "true" if column.name in fed else between(None, test_start)
            fields[column.name] = f"CASE WHEN {is_read} THEN {value} END"

        return fields | arrivals.fields(self.spec, file, outcomes, fields)

    def _undeclared(self, file: RawFile) -> list[int]:
        """Return the positions of the outcomes, which include a rating or word behind the label."""
        spec = self.spec
        named = [*spec.shown(), *([spec.incumbent] if spec.incumbent else [])]
        is_wanted = spec.label.filled and spec.label.column in spec.outcomes
        if spec.label.at_least is None and spec.label.one_of is None and not is_wanted:
            named.append(spec.label.column)
        # A struct is spoken for as soon as one of its fields is.
        taken = {file.position(name) for name in named} | file.unnamed
        return [
            at for at, header in enumerate(file.header) if at not in taken and file.matches(header) == [at]
        ]

    def _check_roles(self, file: RawFile, outcomes_so_far: dict[str, Kind]) -> None:
        """Raise if a hidden column is also a shown one, under another spelling or as a field of a struct."""
        spec = self.spec
        shown = [file.locate(name) for name in spec.shown()]
        label = file.locate(spec.label.column, if_missing=f"{NEEDS_NEGATIVES} {ONE_ROW}")
        hidden = {name: role for role, name in spec.hidden()}
        hidden |= {
            header: "an outcome in an earlier file" for header in file.header if header in outcomes_so_far
        }
        for name, role in hidden.items():
            if any(location.overlaps(each) for location in file.locations(name)[:1] for each in shown):
                raise AssayError(
                    f"{file.path}: {name!r} is {role}, so it cannot also be a key or context column, "
                    "or share a field with one."
                )
        if spec.incumbent and file.locate(spec.incumbent).overlaps(label):
            raise AssayError(f"{file.path}: {spec.incumbent!r} cannot be both the label and the incumbent.")

    def _infer_kinds(self, file: RawFile, headers: list[str], test_start: date) -> dict[str, Kind]:
        sample = f"{self._dated(file, '*')} WHERE {between(None, test_start)} LIMIT {KIND_SAMPLE}"

        def is_number(cell: Cell) -> str:
            is_flag = f"{cell.flag()} IS NOT NULL OR " if self.spec.arrival(cell.column) is not None else ""
            return f"bool_and({is_flag}{cell.looks_numeric()})"

        tests = ", ".join(is_number(Cell(file, header)) for header in headers)
        [numeric] = file.execute(f"SELECT {tests} FROM ({sample})")
        return {
            header: "number" if fits else "category" for header, fits in zip(headers, numeric, strict=True)
        }


def settle_labels(db: Database, table: str, header: str) -> None:
    """Read -1 as a negative, unless 0 is there too."""
    labels = set(one_value(db, f"SELECT list(DISTINCT label) FROM {table}") or [])
    if labels >= {-1, 0}:
        raise AssayError(
            f"The label {header!r} holds both -1 and 0. Say what counts as positive, as in "
            f"`label: {{column: {header}, at_least: 1}}`."
        )
    if -1 in labels:
        db.execute(f"UPDATE {table} SET label = 0 WHERE label = -1")
