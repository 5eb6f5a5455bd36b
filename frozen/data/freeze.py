"""A spec to a folder of frozen data. Rows stream through DuckDB, so a log may exceed memory."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.data import audit
from frozen.data.layout import baseline_fields, declared
from frozen.data.manifest import Manifest, Window
from frozen.data.parquet import rows_file, sealed_file
from frozen.data.reader import MEMORY_MB, Database, connect, pattern
from frozen.data.spec import Spec
from frozen.data.tables import Outcomes, find_outcomes, load_log, open_logs, ordered, side_table
from frozen.data.tables import read_rows as read_rows
from frozen.data.windows import Calendar, between
from frozen.files import sha256_file

ROW_GROUP = 2**17


def freeze(spec: Spec, out: Path, memory_mb: int = MEMORY_MB) -> Manifest:
    out.mkdir(parents=True, exist_ok=True)
    # The manifest is written last, so an interrupted freeze cannot pass for a whole one.
    (out / "manifest.json").unlink(missing_ok=True)
    fields, columns = baseline_fields(spec), list(declared(spec))
    with connect(spec.time_zone, memory_mb, out) as db:
        logs = open_logs(db, spec, spec.log)
        outcomes = find_outcomes(spec, logs)
        load_log(db, "log", spec, logs, outcomes)
        calendar = Calendar(db, spec)
        windows = calendar.windows()
        audit.check_side_dates(spec, windows)
        random_windows = _random_windows(db, spec, calendar, windows)
        names = _write_all(db, spec, out, outcomes, windows | random_windows)
        profile = audit.profile(db, windows["valid"], [*columns, *outcomes])
        notices = audit.window_notices(spec, windows) + audit.column_notices(db, spec, out)
    files = {name: sha256_file(out / name) for name in names}
    unverified = [side.file.name for side in spec.sides().values() if not side.as_of]
    notices += [f"{name} is unverified: with no `as_of` date, it may know the future." for name in unverified]
    manifest = Manifest(
        **spec.model_dump(include={"name", "simulated", "note", "k", "ties", "refit", "published_valid"}),
        user_column=spec.user,
        item_column=spec.item,
        baseline_fields=fields,
        has_incumbent=spec.incumbent is not None,
        columns=columns,
        outcomes={column.name: column.kind for column in outcomes},
        rows=calendar.rows_before(windows["test"].end),
        windows=windows,
        random_windows=random_windows,
        notices=notices,
        unverified=unverified,
        profile=profile,
        digest=_digest(spec, files, windows),
        test_key=_test_key(out / rows_file("test")),
        files=files,
    )
    (out / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return manifest


def _random_windows(
    db: Database, spec: Spec, calendar: Calendar, windows: dict[str, Window]
) -> dict[str, Window]:
    if not spec.random_log:
        return {}
    load_log(db, "random", spec, open_logs(db, spec, spec.random_log), {})
    spans = {f"{name}-random": windows[name] for name in ("valid", "test")}
    measured = {name: calendar.measure(name, span.start, span.end, "random") for name, span in spans.items()}
    return {name: window for name, window in measured.items() if window.rows}


def _write_all(
    db: Database, spec: Spec, out: Path, outcomes: Outcomes, windows: dict[str, Window]
) -> list[str]:
    """Write every file, and leave views of those that the audit reads."""
    extra = ["label", "incumbent"] if spec.incumbent else ["label"]
    viewed = {f"{source}s": side_table(db, spec, source) for source in spec.sides()}
    viewed["development"] = ordered(spec, "log", between(date.min, spec.split.test), outcomes, extra)
    queries = {f"{view}.parquet": query for view, query in viewed.items()}
    for name, window in windows.items():
        table = "random" if name.endswith("-random") else "log"
        span = between(window.start, window.end)
        queries.setdefault(rows_file(name), ordered(spec, table, span, extra=extra))
    # Numbering rows and encoding Parquet each take one core, so two files are written at a time.
    [(threads,)] = db.execute("SELECT current_setting('threads')").fetchall()
    with ThreadPoolExecutor(min(threads, 2)) as pool:
        written = [pool.submit(_write, db.cursor(), query, out, name) for name, query in queries.items()]
    names = [name for files in written for name in files.result()]
    for view in viewed:
        db.read_parquet(pattern(out / f"{view}.parquet"), hive_partitioning=False).create_view(view)
    return names


def _write(db: Database, query: str, out: Path, name: str) -> list[str]:
    batches = db.sql(query).to_arrow_reader(ROW_GROUP)
    parts = {name: batches.schema.names}
    if sealed := sealed_file(Path(name).stem):
        parts = {name: [column for column in parts[name] if column != "label"], sealed: ["label"]}
    with ExitStack() as stack:
        writers: dict[str, pq.ParquetWriter] = {}
        for group in _row_groups(batches):
            for file, columns in parts.items():
                part = group.select(columns)
                if file not in writers:
                    writer = pq.ParquetWriter(out / file, part.schema, write_statistics=["day"])
                    writers[file] = stack.enter_context(writer)
                writers[file].write_table(part)
    return list(parts)


def _row_groups(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """DuckDB's batches vary with its threads and memory. Groups of one size give the same bytes."""
    pending = batches.schema.empty_table()
    for batch in batches:
        pending = pa.concat_tables([pending, pa.table(batch)])
        while len(pending) > ROW_GROUP:
            yield pending[:ROW_GROUP].combine_chunks()
            pending = pending[ROW_GROUP:]
    yield pending.combine_chunks()


def _digest(spec: Spec, files: dict[str, str], windows: dict[str, Window]) -> str:
    development = {name: sha for name, sha in files.items() if not name.startswith("test")}
    cuts = [(window.start, window.history_end) for window in windows.values()]
    settings = [spec.k, spec.ties, spec.refit, baseline_fields(spec), cuts]
    return hashlib.sha256(json.dumps([development, settings], default=str).encode()).hexdigest()


def _test_key(path: Path) -> str:
    """The canonical order sorts by these three columns first, so file order cannot matter."""
    digest = hashlib.sha256()
    for batch in pq.ParquetFile(path).iter_batches(columns=["user", "item", "time"]):
        digest.update(np.column_stack(batch.columns).astype("<i8").tobytes())
    return digest.hexdigest()
