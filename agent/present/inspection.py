"""What `assay inspect` shows: a dataset's rows, windows, columns and notices."""

from pydantic import BaseModel
from rich.console import Console
from rich.table import Table

from agent.present import lift, summary
from agent.record.text import one_line
from frozen.records.manifest import Lateness, Manifest, Window
from frozen.records.ranking import Ranking

KEY_KINDS = {
    "user": "id",
    "item": "id",
    "group": "id",
    "time": "time",
    "day": "date",
    "label": "flag",
    "incumbent": "number",
}
HOW_VALUES_COUNT = (
    "Values are counted in validation's history. Those of a text are its words, "
    "and each anonymous list is a user."
)
ROLES = {"context": "context", "user": "user column", "item": "item column"}


class ColumnSeen(BaseModel):
    header: str
    name: str
    """What blocks call it."""
    kind: str
    role: str
    length: int | None = None
    """The length of a vector."""
    distinct: int | None = None
    missing: float | None = None
    """Both are measured on validation's history."""


class Inspection(BaseModel):
    name: str
    caveat: str
    description: str | None
    rows: int
    users: int | None
    items: int | None
    positive_rate: float
    time_is: str
    windows: dict[str, Window]
    columns: list[ColumnSeen]
    notices: list[str]
    ranking: Ranking | None
    fresh: list[str]
    """The headers of the outcomes that formulas get as they arrive."""
    lateness: dict[str, Lateness]
    horizon_days: float
    feedback_would_gain: float | None = None
    """In the primary metric, on a sample of history, if that is clear."""


def describe(manifest: Manifest, keys: dict[str, str]) -> Inspection:
    """Return what `assay inspect` shows. `keys` has the header of each key that the spec names."""
    columns = [
        ColumnSeen(header=header, name=key, kind=KEY_KINDS[key], role=key) for key, header in keys.items()
    ]
    declared = [(column.name, column.kind, ROLES[column.source]) for column in manifest.columns]
    outcomes = [(name, kind, "outcome") for name, kind in manifest.outcomes.items()]
    for name, kind, role in declared + outcomes:
        length = manifest.vector_lengths.get(name)
        columns.append(
            ColumnSeen(header=manifest.headers[name], name=name, kind=kind, role=role, length=length)
        )

    for column in columns:
        if column.name in manifest.profile.columns:
            profile = manifest.profile.columns[column.name]
            column.distinct, column.missing = profile.distinct, profile.missing

    return Inspection(
        **manifest.model_dump(
            include={"name", "caveat", "description", "rows", "users", "items", "time_is", "notices"}
        ),
        positive_rate=manifest.profile.positive_rate,
        windows=manifest.windows | manifest.random_windows,
        columns=columns,
        ranking=manifest.ranking,
        fresh=[(manifest.headers | keys)[name] for name in manifest.feedback],
        lateness=manifest.lateness,
        horizon_days=manifest.horizon_ms / 86_400_000,
    )


def show(found: Inspection) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 400  # so that no name is folded in a file or a pipe

    counts = f"{found.rows:,} rows, {found.users:,} users, {found.items:,} items"
    title = one_line(found.name + summary.bracketed(found.caveat))
    console.print(f"{title}: {counts}. In training {found.positive_rate:.1%} are positive.\n")
    console.print(_windows(found), "", _columns(found), "", sep="\n")
    console.print(HOW_VALUES_COUNT, soft_wrap=True)

    for line in (*_outcomes(found), *lift.method(found.ranking)):
        console.print(one_line(line, 1000), soft_wrap=True)
    for notice in found.notices:
        console.print(f"Notice: {one_line(notice, 1000)}", soft_wrap=True)
    if not found.notices:
        console.print("There are no notices.")


def _outcomes(found: Inspection) -> list[str]:
    lines = ["A model sees an outcome only in history, and never on a row that it scores."]
    if found.fresh:
        fresh = ", ".join(map(repr, found.fresh))
        lines = [
            f"Features use {fresh} after the delay in `feedback`, and never from a row's own list.",
            f"A server remembers a row for {found.horizon_days:g} days.",
        ]
    lines += [
        f"Half of {header!r} arrives within {late.median:.3g} hours, and nine in ten within {late.most:.3g}."
        for header, late in found.lateness.items()
    ]
    if found.feedback_would_gain:
        lines.append(
            "This log looks as if it would gain from fresh outcomes: on a sample, rates that are a minute "
            f"old add {found.feedback_would_gain:.4f}. If production can know outcomes so soon, set "
            "`feedback` in the spec."
        )
    return lines


def _windows(found: Inspection) -> Table:
    table = _table(
        ["Window", "From", "Before"], ["Rows", "Users", "Lists", "With both labels", "Rows of history"]
    )
    for name, window in found.windows.items():
        counts = (window.rows, window.users, window.lists, window.mixed_lists, window.history_rows)
        table.add_row(
            name, str(window.start), str(window.end), *("sealed" if n is None else f"{n:,}" for n in counts)
        )
    return table


def _columns(found: Inspection) -> Table:
    table = _table(["Column", "Role", "Kind", "Name in blocks"], ["Values", "Missing"])
    for column in found.columns:
        kind = f"{column.kind} of {column.length}" if column.length else column.kind
        name = "" if column.role == "incumbent" else column.name
        figures = [] if column.distinct is None else [f"{column.distinct:,}", f"{column.missing:.0%}"]
        table.add_row(one_line(column.header), column.role, kind, name, *figures)
    return table


def _table(words: list[str], figures: list[str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in words + figures:
        table.add_column(title, justify="left" if title in words else "right", overflow="fold")
    return table
