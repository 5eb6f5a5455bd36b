"""A window's rows as the log spells them, for a model that was made elsewhere to score."""

from collections.abc import Sequence
from pathlib import Path

from frozen.data.freeze.windows import WindowCutter, settle_cuts
from frozen.data.read import duplicates
from frozen.data.read.database import connect
from frozen.data.read.kinds import vector_lengths
from frozen.data.read.log import Log
from frozen.data.read.order import list_key
from frozen.data.read.sql import one_value, path_literal, quoted
from frozen.data.spec.cuts import between
from frozen.data.spec.layout import declared, free_name
from frozen.data.spec.spec import Spec

HISTORIES = {"train": "valid", "train-for-test": "test"}
"""By each name for training rows, the window whose history they are."""


def label_header(spec: Spec) -> str:
    """Return the label's own header or, if the label is derived from that column, another."""
    is_derived = spec.label.model_dump(exclude_defaults=True).keys() != {"column"}
    return (
        free_name(f"{spec.label.column}_label", "outcome", spec.shown()) if is_derived else spec.label.column
    )


def write_rows(
    spec: Spec, window: str, out: Path, for_outsiders: bool = False, outcomes: Sequence[str] = ()
) -> int:
    """Write `row_id` and the columns that a model may see, and return the number of rows.

    Assay's own models hide the pauses between a user's actions themselves. For outsiders that is done here.
    The windows in `HISTORIES` are rows to train on, which have the label too, as 0 or 1.
    `outcomes` are further headers, for a model that minds when each arrives.
    """
    headers = list(dict.fromkeys([*spec.shown(), *outcomes]))
    with connect(spec.time_zone) as db:
        log = Log(db, spec, spec.log)
        cuts = settle_cuts(spec, log)
        log.load("log", vector_lengths(log.files, declared(spec, "context")), {}, as_text=headers)
        duplicates.drop(db, spec, "log")
        span = WindowCutter(db, spec, cuts).windows()[HISTORIES.get(window, window)]
        within = between(None, span.history_end) if window in HISTORIES else between(span.start, span.end)

        numbered = f"SELECT row_number() OVER () - 1 AS row_id, * FROM log WHERE {within}"
        cells, shown_at = {header: f"_text{at}" for at, header in enumerate(headers)}, "_clock"
        if spec.masks_times() and (spec.group or for_outsiders) and not outcomes:
            # Within a list, the times tell the order shown or how long the user took.
            in_list = f"OVER (PARTITION BY day, {list_key(spec)})"
            cells[spec.time] = f"arg_min({cells[spec.time]}, _clock) {in_list}"
            shown_at = f"min(_clock) {in_list}"
        if window in HISTORIES:
            cells[label_header(spec)] = "label"
        columns = ", ".join(f"{cell} AS {quoted(header)}" for header, cell in cells.items())
        order = f"{shown_at}, md5(raw_user), md5(raw_user || raw_item), row_id"
        query = f"SELECT row_id, {columns} FROM ({numbered}) ORDER BY {order}"

        return int(one_value(db, f"COPY ({query}) TO {path_literal(out)}"))
