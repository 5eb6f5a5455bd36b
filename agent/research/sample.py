"""A small sample of the log, as blocks get it. It holds no outcome of validation or of the test window."""

import dataclasses
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from frozen import paths, privacy, scratch
from frozen.contracts import Schema
from frozen.data.dataset.dataset import Dataset
from frozen.data.presets.presets import resolve
from frozen.data.presets.pulled import frozen_source
from frozen.data.spec.fingerprint import fingerprint
from frozen.errors import MissingLog
from frozen.files import dump_json, sha256_json, write_json
from frozen.guard import pins, probes

FOLDER = Path(".assay/samples")


@dataclasses.dataclass(frozen=True)
class Sample:
    history: pa.Table
    rows: pa.Table
    schema: Schema

    @classmethod
    def load(cls, folder: Path) -> "Sample":
        schema = TypeAdapter(Schema).validate_json((folder / "schema.json").read_bytes())
        return cls(pq.read_table(folder / "history.parquet"), pq.read_table(folder / "rows.parquet"), schema)


def prepare(home: Path, dataset: str) -> Path:
    """Return the sample's folder. It is drawn once for each state of the log, from a frozen copy if any."""
    try:
        spec = resolve(dataset, home)
        privacy.protect(home, spec.files())
        source = dump_json(fingerprint(spec))
    except MissingLog:
        pulled = frozen_source(dataset, home)
        if pulled is None:
            raise
        source = pulled.read_bytes()

    folder = home / FOLDER / sha256_json([source.decode(), pins.digest()])[:16]
    if folder.exists():
        return folder

    with scratch.folder("sample") as work, scratch.replacing(folder) as draft:
        copies = home.glob(f"{paths.FROZEN_COPIES}/*.{pins.digest()}/{paths.SOURCE.name}")
        made = [each.with_name(paths.DATASET.name) for each in copies if each.read_bytes() == source]
        frozen = next(filter(Path.exists, made), None) or _freeze(home, dataset, work)

        data = Dataset(frozen)
        draft.mkdir()
        for name, table in zip(("history", "rows"), probes.sample(data, "valid"), strict=True):
            pq.write_table(table, draft / f"{name}.parquet")
        write_json(draft / "schema.json", dataclasses.asdict(data.schema))
    return folder


def _freeze(home: Path, dataset: str, out: Path) -> Path:
    from frozen.data.freeze.freeze import freeze  # DuckDB is slow to import, and most tries need none

    try:
        freeze(resolve(dataset, home), out)
    except MissingLog:
        return home / paths.DATASET
    return out
