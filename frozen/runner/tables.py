"""The files in which tables reach a worker: flat arrays, which it maps and does not copy.

A file is a row of records. Each is a line of JSON and then its arrays, and every piece is padded to eight
bytes. A list is stored as offsets, and each distinct list once. Reading a file runs no code.
"""

import json
import mmap
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frozen.contracts import Array
from frozen.data.dataset.parquet import arrow

if TYPE_CHECKING:  # a stage that writes tables should not wait for pandas
    import pandas as pd

FEW_VALUES = 1 << 16
HASHED_ROWS = 50_000
ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class StoredColumn:
    values: Array
    ends: Array | None = None
    """For lists and vectors, where each cell ends in `values`."""
    codes: Array | None = None
    """Which of the values, or of the cells, each row has. Without them, each row has its own."""

    @classmethod
    def of(cls, column: pa.ChunkedArray, narrow: bool = False) -> Self:
        """Return an Arrow column as arrays. With `narrow`, one that has few values gets short codes."""
        whole = column.combine_chunks()
        if whole.type.num_fields:
            _, firsts, codes = np.unique(_cell_hashes(whole), return_index=True, return_inverse=True)
            entries, lengths = _flattened(whole.take(arrow(firsts)))
            return cls(entries, lengths.cumsum(), codes.astype(np.min_scalar_type(len(firsts))))

        if narrow and len((coded := whole.dictionary_encode()).dictionary) < FEW_VALUES:
            codes = np.from_dlpack(coded.indices).astype(np.min_scalar_type(len(coded.dictionary)))
            return cls(np.from_dlpack(coded.dictionary), codes=codes)
        return cls(np.from_dlpack(whole))

    def array(self) -> Array:
        """Return the column as blocks get it. Rows with equal lists share one array, which is read-only."""
        values = self.values
        if self.ends is not None:
            values = values.view()
            values.flags.writeable = False
            values = split_cells(values, self.ends, self.ends.shape)
        return values if self.codes is None else values[self.codes]

    def write(self, file: BinaryIO, name: str) -> None:
        arrays = {part: array for part, array in vars(self).items() if array is not None}
        layout = {part: [array.dtype.str, len(array)] for part, array in arrays.items()}
        _write_line(file, {"name": name, "arrays": layout})
        for array in arrays.values():
            file.write(np.ascontiguousarray(array).data)
            file.write(bytes(-array.nbytes % 8))


class StoredTable:
    """The records at the start of a file. A column takes memory only once it is read."""

    def __init__(self, path: Path | None = None) -> None:
        self.columns: dict[str, StoredColumn] = {}
        self.notes: dict[str, Any] = {}
        self.end = 0
        """Where the records end, and anything else in the file begins."""

        if path:
            with path.open("rb") as file:
                if file.read(1) == b"{":
                    self._read(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    @classmethod
    def in_memory(cls, frame: "pd.DataFrame") -> Self:
        table = cls()
        table.columns = {name: StoredColumn(frame[name].to_numpy()) for name in frame}
        return table

    def frame(self, names: Iterable[str] | None = None) -> "pd.DataFrame":
        import pandas as pd

        wanted = self.columns if names is None else names
        return pd.DataFrame({name: self.columns[name].array() for name in wanted}, copy=False)

    def _read(self, content: mmap.mmap) -> None:
        while content[self.end : self.end + 1] == b"{":
            content.seek(self.end)
            record = json.loads(content.readline())
            self.end = content.tell()

            arrays = {}
            for part, (dtype, count) in record.get("arrays", {}).items():
                arrays[part] = array = np.frombuffer(content, dtype, count, self.end)
                self.end += array.nbytes + -array.nbytes % 8
            if arrays:
                self.columns[record["name"]] = StoredColumn(**arrays)
            else:
                self.notes[record["name"]] = record["note"]


def write_table(file: BinaryIO, table: pa.Table, narrow: bool = False) -> None:
    for name in table.column_names:
        StoredColumn.of(table[name], narrow).write(file, name)


def as_frame(table: pa.Table) -> "pd.DataFrame":
    """Return the table as blocks would get it, in which equal lists take memory once."""
    stored = StoredTable()
    stored.columns = {name: StoredColumn.of(table[name]) for name in table.column_names}
    return stored.frame()


def write_note(file: BinaryIO, name: str, note: Any) -> None:
    _write_line(file, {"name": name, "note": note})


def split_cells(entries: Array, ends: Array, shape: tuple[int, ...]) -> Array:
    """Return the column of lists or vectors whose entries lie end to end."""
    cells = (entries[start:end] for start, end in pairwise([0, *ends.tolist()]))
    return np.fromiter(cells, object, len(ends)).reshape(shape)


def _write_line(file: BinaryIO, record: dict[str, Any]) -> None:
    line = json.dumps(record).encode()
    file.write(line + b" " * (-(len(line) + 1) % 8) + b"\n")


def _flattened(cells: pa.Array) -> tuple[Array, Array]:
    """Return the cells' entries, end to end, and each cell's length."""
    return np.from_dlpack(cells.flatten()), np.from_dlpack(pc.list_value_length(cells)).astype(np.int64)


def _cell_hashes(cells: pa.Array) -> Array:
    """Return a hash of each cell's entries and their order, a few rows at a time, since vectors are large."""
    hashes = np.empty(len(cells), np.uint64)
    for start in range(0, len(cells), HASHED_ROWS):
        entries, lengths = _flattened(cells.slice(start, HASHED_ROWS))
        ends = lengths.cumsum()
        places = 1 + np.arange(len(entries)) - np.repeat(ends - lengths, lengths)

        mixed = places.astype(np.uint64) * ODD + entries.view(f"u{entries.itemsize}")
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(32))) * ODD
        running = np.append(np.uint64(0), mixed.cumsum())
        hashes[start : start + HASHED_ROWS] = running[ends] - running[ends - lengths]
    return hashes
