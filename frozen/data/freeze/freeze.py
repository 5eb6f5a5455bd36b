"""Freezing a spec's log into a folder of Parquet. Rows stream through DuckDB, so a log may exceed memory."""

import hashlib
import json
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from frozen import scratch
from frozen.data.audit import audit, order_signs, ranked_log, row_audit, suspects
from frozen.data.dataset.eval_sets import LABELS_FILES, TEST_FILES, TEST_RANDOM, VALID, VALID_RANDOM, eval_set
from frozen.data.dataset.manifest import TOP_VALUES_FILE, FrozenManifest
from frozen.data.freeze import identity, lateness
from frozen.data.freeze.profile import profile
from frozen.data.freeze.top_values import top_values
from frozen.data.freeze.windows import WindowCutter, settle_cuts
from frozen.data.read import arrivals, duplicates, ranked_columns
from frozen.data.read.arrivals import Outcomes
from frozen.data.read.database import MEMORY_MB, connect
from frozen.data.read.kinds import Lengths, vector_lengths
from frozen.data.read.log import Log
from frozen.data.read.order import ordered
from frozen.data.read.side_tables import Side
from frozen.data.read.sql import Database, one_value, parquet_scan
from frozen.data.spec.columns import KNOWN_AT, LOGGED_DAY, VALID_FROM, is_outcome
from frozen.data.spec.cuts import between, clock
from frozen.data.spec.layout import baseline_fields, declared
from frozen.data.spec.spec import Spec
from frozen.data.spec.tables import KeyedTable
from frozen.files import sha256_file, write_json
from frozen.records.manifest import Window
from frozen.scoring.checks.faults import Fault

ROW_GROUP = 2**17
CUT_BY = ["day", LOGGED_DAY, "_clock"]
COPIED_KEYS = {
    *("name", "simulated", "note", "description"),
    *("time_is", "time_zone", "k", "ties", "refit", "published_valid"),
}


def freeze(spec: Spec, out: Path, memory_mb: int = MEMORY_MB) -> FrozenManifest:
    out.mkdir(parents=True, exist_ok=True)
    # The manifest is written last, so an interrupted freeze cannot pass for a whole one.
    (out / "manifest.json").unlink(missing_ok=True)
    with connect(spec.time_zone, memory_mb, out) as db:
        manifest = _freeze(db, spec, out)
    (out / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return manifest


def _freeze(db: Database, spec: Spec, out: Path) -> FrozenManifest:
    fields, columns = baseline_fields(spec), declared(spec)
    log = Log(db, spec, spec.log)
    sides = [Side(db, spec, name) for name in spec.sides()]
    cuts = settle_cuts(spec, log)
    outcomes = log.find_outcomes(cuts.test)

    lengths = vector_lengths(log.files, declared(spec, "context") | outcomes)
    for side in sides:
        lengths |= vector_lengths(side.files, side.columns)
    log.load("log", lengths, outcomes, cuts.test)
    side_queries = {f"{side.name}s": side.load(lengths) for side in sides}

    notices = duplicates.notices(spec, duplicates.drop(db, spec, "log"))
    notices += row_audit.notices(log, cuts.test)
    unmerged = duplicates.measure_unmerged(db, spec)

    arrivals.add_cutoffs(db, spec, outcomes)
    late_by = lateness.measure(db, spec, outcomes, cuts.test)
    cutter = WindowCutter(db, spec, cuts)
    windows = cutter.windows()
    audit.check_side_dates(spec, windows)
    notices += ranked_log.orient_incumbent(db, spec, windows)
    random_windows = _random_windows(db, spec, cutter, windows, lengths)

    names = _write_all(db, spec, out, outcomes, windows | random_windows, side_queries)
    files = {name: sha256_file(out / name) for name in names}

    width = len(columns) + len(outcomes) + sum(lengths.values()) + 1
    sample, join_notices = audit.draw_sample(db, spec, out, width)
    trusted = suspects.trusted(spec, sample)
    suspect_notices = suspects.find(spec, sample, trusted, unmerged.later_repeats_leak)
    together, resampled = audit.together(db, spec), audit.resampled(db, spec)
    notices += [*audit.window_notices(spec, windows), *join_notices, *audit.list_notices(spec, sample)]
    notices += audit.clock_and_unit_notices(spec, together, resampled, windows["valid"])
    if unmerged.copies_leak and together != "none":
        together = "none"
        notices.append(duplicates.UNMERGED_COPIES)
    ranking, fault = ranked_log.measure(db, spec, windows)
    notices += [*suspect_notices.values(), *ranked_log.notices(db, spec, ranking)]
    signs_of_ranking = order_signs.notices(db, spec, outcomes, cuts.test)
    notices += signs_of_ranking
    if signs_of_ranking and spec.incumbent:
        fault = Fault.NO_POSITION
    if fault:
        notices.append(fault.notice)
    unverified = [side.file.name for side in spec.sides().values() if not (side.as_of or side.valid_from)]
    notices += [f"{name} is unverified: with no `as_of` date, it may know the future." for name in unverified]

    first = next(iter(windows.values()))
    write_json(out / TOP_VALUES_FILE, top_values(db, spec, list(columns), first))

    counts = "count(*), count(DISTINCT raw_user) FILTER (NOT _anonymous), count(DISTINCT raw_item)"
    is_used = between(None, windows["test"].end)
    [(rows, users, items)] = db.execute(f"SELECT {counts} FROM log WHERE {is_used}").fetchall()
    return FrozenManifest(
        **spec.model_dump(include=COPIED_KEYS),
        caveat="simulated data" if spec.simulated else spec.note or "",
        relative_split=spec.is_relative(),
        user_column=spec.user,
        item_column=spec.item,
        time_column=spec.time,
        label_column=spec.label.column,
        label_is=spec.label.in_words(),
        together=together,
        resampled=resampled,
        baseline_fields=fields,
        has_incumbent=spec.incumbent is not None,
        ranking=ranking,
        withheld=fault.notice if fault else "",
        feedback=arrivals.rules(spec, outcomes),
        late=lateness.late_columns(spec, outcomes),
        lateness=late_by,
        horizon_ms=lateness.horizon_ms(db, spec, late_by, cuts.test),
        log_end_ms=one_value(db, "SELECT max(_clock) FROM log") if late_by else 0,
        columns=list(columns),
        outcomes={column.name: column.kind for column in outcomes},
        headers={column.name: header for column, header in (columns | outcomes).items()},
        vector_lengths=lengths,
        rows=rows,
        users=users,
        items=items,
        windows=windows,
        random_windows=random_windows,
        notices=notices,
        suspects=list(suspect_notices),
        trusted=trusted,
        unverified=unverified,
        profile=profile(db, spec, windows["valid"], [*columns, *outcomes]),
        digest=_digest(spec, files | _sides_as_joined(db, spec, out), windows, together),
        test_key=identity.test_key(db, spec, windows["test"], out),
        files=files,
    )


def _random_windows(
    db: Database, spec: Spec, cutter: WindowCutter, windows: dict[str, Window], lengths: Lengths
) -> dict[str, Window]:
    if not spec.random_log:
        return {}
    Log(db, _unranked(spec), spec.random_log).load("random", lengths, outcomes={})
    duplicates.drop(db, _unranked(spec), "random")

    spans = {each.name: windows[each.window] for each in (VALID_RANDOM, TEST_RANDOM)}
    measured = {name: cutter.measure(name, span.start, span.end, "random") for name, span in spans.items()}
    return {name: window for name, window in measured.items() if window.rows}


def _unranked(spec: Spec) -> Spec:
    """Return the spec without its ranking columns, as a random-exposure log is judged by the plain metric."""
    nothing = dict.fromkeys(("position", "shuffled", "propensity", "value", "feedback"))
    return spec.model_copy(update={**nothing, "guardrails": []})


def _write_all(
    db: Database, spec: Spec, out: Path, outcomes: Outcomes, windows: dict[str, Window], sides: dict[str, str]
) -> list[str]:
    """Write every file, and leave views of those that the audit reads. Returns the files' names."""
    test_start = windows["test"].start
    extra = ["label", "incumbent"] if spec.incumbent else ["label"]
    if clock(test_start) != "day":
        extra.append(clock(test_start))

    ranked = [*extra, *ranked_columns.names(spec), *arrivals.names(spec, outcomes)]
    fed = [column for column in outcomes if column.name in arrivals.rules(spec, outcomes)]

    viewed = sides | {"development": ordered(spec, "log", between(None, test_start), outcomes, ranked)}
    queries = {f"{view}.parquet": query for view, query in viewed.items()}
    for name, window in windows.items():
        table, own, columns = ("random", [], extra) if eval_set(name).is_random else ("log", fed, ranked)
        query = ordered(spec, table, between(window.start, window.end), own, columns)
        queries.setdefault(eval_set(name).rows_file, query)

    # Numbering rows and encoding Parquet each take one core, so two files are written at a time.
    with ThreadPoolExecutor(min(one_value(db, "SELECT current_setting('threads')"), 2)) as pool:
        written = [
            pool.submit(_write, db.cursor(), query, out, name, [each.name for each in fed])
            for name, query in queries.items()
        ]
    names = [name for files in written for name in files.result()]

    for view in viewed:
        scan = parquet_scan(out / f"{view}.parquet")
        is_masked = view == "development" and spec.time_is == "acted"
        as_logged = f"REPLACE ({LOGGED_DAY} AS day)" if is_masked else ""
        db.execute(f"CREATE VIEW {view} AS SELECT * {as_logged} FROM {scan}")
    return names


def _write(db: Database, query: str, out: Path, name: str, outcomes: Collection[str] = ()) -> list[str]:
    batches = db.sql(query).to_arrow_reader(ROW_GROUP)
    parts = {name: batches.schema.names}
    sealed = LABELS_FILES.get(name)
    if sealed:
        secret = [column for column in parts[name] if is_outcome(column) or column in outcomes]
        parts = {name: [column for column in parts[name] if column not in secret], sealed: secret}
    with ExitStack() as stack:
        writers: dict[str, pq.ParquetWriter] = {}
        for group in _row_groups(batches):
            for file, columns in parts.items():
                part = group.select(columns)
                if file not in writers:
                    writer = pq.ParquetWriter(out / file, part.schema, write_statistics=CUT_BY)
                    writers[file] = stack.enter_context(writer)
                writers[file].write_table(part)
    return list(parts)


def _row_groups(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Yield row groups of one size, so that the bytes do not vary with DuckDB's threads and memory."""
    pending = batches.schema.empty_table()
    for batch in batches:
        pending = pa.concat_tables([pending, pa.table(batch)])
        while len(pending) > ROW_GROUP:
            yield pending[:ROW_GROUP].combine_chunks()
            pending = pending[ROW_GROUP:]
    yield pending.combine_chunks()


def _sides_as_joined(db: Database, spec: Spec, out: Path) -> dict[str, str]:
    """Return, by the users' and the items' file, a hash of only what a development row may be joined to."""
    files = [out / each.rows_file for each in (VALID, VALID_RANDOM)]
    scans = [parquet_scan(file) for file in files if file.exists()]
    joined_at = KNOWN_AT if spec.time_is == "acted" else "time"

    hashes = {}
    for source, side in spec.sides().items():
        if isinstance(side, KeyedTable):
            continue
        shown = " UNION ALL ".join(
            f'SELECT "{source}" AS _id, {joined_at} AS _at FROM {scan}' for scan in scans
        )
        in_time = f"AND {VALID_FROM} <= _at" if side.valid_from else ""
        latest = f"SELECT _id, max(_at) AS _at FROM ({shown}) GROUP BY _id"
        joined = f'FROM {source}s SEMI JOIN ({latest}) ON "{source}" = _id {in_time}'
        order = f'"{source}", {VALID_FROM}' if side.valid_from else f'"{source}"'
        with scratch.folder("side", out) as folder:
            [name] = _write(db, f"{joined} ORDER BY {order}", folder, f"{source}s.parquet")
            hashes[name] = sha256_file(folder / name)
    return hashes


def _digest(spec: Spec, files: dict[str, str], windows: dict[str, Window], together: str) -> str:
    """Return a hash of the development data and of the settings that affect scores."""
    development = {name: sha for name, sha in files.items() if name not in TEST_FILES}
    cuts = [(window.start, window.history_end) for window in windows.values()]
    settings: list[object] = [
        spec.k,
        spec.ties,
        spec.refit,
        spec.time_zone,
        together,
        baseline_fields(spec),
        cuts,
    ]
    settings += [spec.model_dump(include={"feedback"})] * (spec.feedback is not None)
    return hashlib.sha256(json.dumps([development, settings], default=str).encode()).hexdigest()
