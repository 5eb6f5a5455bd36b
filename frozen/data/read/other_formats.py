"""Formats that Assay does not read, known by their first bytes so that a refusal can name them."""

import re
from pathlib import Path

import pyarrow as pa

from frozen.data.read.delimited import compression_of
from frozen.errors import AssayError

EXPORT = "Export its rows as Parquet or CSV."
SAVE_SHEET = "Save the sheet as CSV."
UNPACK = "Unpack it first."
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".ods", ".numbers"}
ZIP = rb"PK\x03\x04"
SIGNATURES = {
    ZIP + rb".{26}(\[Content_Types\]\.xml|xl/|docProps/|_rels/|mimetype)": ("a workbook", SAVE_SHEET),
    rb"\xd0\xcf\x11\xe0": ("an Excel workbook", SAVE_SHEET),
    ZIP: ("a zip archive", UNPACK),
    rb"Obj\x01": ("an Avro file", EXPORT),
    rb"ORC[\x00-\x08\x0e-\x1f\x80-\xff]|ORC[^A-Za-z].?\x00|ORC\n[\x00-\x08\x0e-\x1f]": (
        "an ORC file",
        EXPORT,
    ),
    rb"ARROW1\x00|FEA1\x00|\xff\xff\xff\xff": ("a Feather or Arrow file", EXPORT),
    rb"SQLite format 3\x00": ("a SQLite database", EXPORT),
    rb".{8}DUCK.\x00": ("a DuckDB database", EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", EXPORT),
    rb"\x93NUMPY": ("a NumPy array", EXPORT),
    rb"\x89HDF": ("an HDF5 file", EXPORT),
    rb"X\n\x00\x00|RDX[23]\n": ("an R data file", EXPORT),
    rb"%PDF-": ("a PDF document", EXPORT),
    rb".{257}ustar(\x00|  \x00)": ("a tar archive", UNPACK),
    rb"7z\xbc\xaf": ("a 7z archive", UNPACK),
    rb"Rar!\x1a": ("a RAR archive", UNPACK),
    rb"\xfd7zXZ": ("packed with xz", UNPACK),
    rb"\x04\x22\x4d\x18": ("packed with LZ4", "End its name with .lz4."),
    rb"\xff\x06\x00\x00sNaPpY": ("packed with Snappy", UNPACK),
    rb"PAR1\x15": ("a packed Parquet file", UNPACK),
    rb"\x1f\x8b": ("packed with gzip", "End its name with .gz."),
    rb"BZh\d1AY": ("packed with bzip2", "End its name with .bz2."),
    rb"\x28\xb5\x2f\xfd": ("packed with Zstandard", "End its name with .zst."),
    rb"version https://git-lfs": ("a Git LFS pointer", "Fetch the file with `git lfs pull`."),
}
"""What a file that begins so is, and the cure. The first match holds."""


def refuse(path: Path) -> None:
    """Raise if the file, once unpacked, is in one of these formats."""
    try:
        with pa.input_stream(path, compression=compression_of(path)) as stream:
            begins = stream.read(512)
    except OSError as error:
        raise AssayError(f"cannot read {path}: {error}") from None

    for signature, (what, cure) in SIGNATURES.items():
        if re.match(signature, begins, re.DOTALL):
            if signature == ZIP and path.suffix.lower() in WORKBOOK_SUFFIXES:
                what, cure = "a workbook", SAVE_SHEET
            raise AssayError(f"{path} is {what}. Assay reads CSV, TSV, JSON lines and Parquet. {cure}")
