"""Draft a dataset spec from a log. What the log does not settle is left open for the user."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import jinja2
import numpy as np
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from frozen.contracts import Kind
from frozen.data.reader import TextFile, connect
from frozen.data.spec import squash
from frozen.data.values import Cell
from frozen.errors import AssayError
from frozen.files import dump_yaml

SAMPLE_ROWS = 200_000
MAX_NEIGHBOURS = 20
MAX_NUMERIC_CATEGORIES = 30
TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq"}
NAMES = {
    "user": "(user|customer|member|visitor|account|u)id|user|customer|member|visitor",
    "item": "(item|video|movie|product|article|content|song|track|ad|doc|i)(id)?|sku",
    "time": "(event|impression)?(timestamp|time|ts|datetime)(ms|s|utc)?|(created|shown)at",
    "day": "(event)?(date|day|dt)",
    "label": "label|target|y",
}
"""Headers that usually hold each key, as patterns over `squash`ed names."""
ANY_ID = f"{NAMES['user']}|{NAMES['item']}"

TEMPLATE = """\
# A draft: check every line, and fill in each key marked CHOOSE. Paths are relative to this file.
name: {{ name | text }}
log: {{ log | text }}
{% for key, column in keys.items() %}
{% if column %}
{{ key }}: {{ column | text }}
{% else %}
{{ key }}:  # CHOOSE one of: {{ header | map("text") | join(", ") }}
{% endif %}
{% endfor %}
{% if problem %}
# CHOOSE how to read the time: {{ problem | text }}
# time_format: "%d/%m/%Y %H:%M"
{% endif %}
{% if day %}
# day: {{ day | text }}  # cut the windows by this column instead of by the time
{% endif %}
# time_zone: UTC  # where a day begins, and the zone of times that name none

# What counts as a success.
{% if label %}
label: {{ label | text }}
{% else %}
label:  # CHOOSE: replace this line with one such as these
{% for c in columns if c.binary %}
# label: {{ c.name | text }}
{% endfor %}
{% for c in columns if c.threshold is not none %}
# label: {column: {{ c.name | text }}, at_least: {{ c.threshold }}}
{% endfor %}
{% endif %}

# The first day of each window.
{% if split %}
split: {valid: {{ split[0] }}, test: {{ split[1] }}}  # about 70%, 15% and 15% of the rows
{% else %}
split:  # CHOOSE, as {valid: 2024-03-20, test: 2024-03-26}. The log must span at least three days.
{% endif %}

# Uncomment only what is known BEFORE the item is shown. Every other column is an outcome,
# which a model may learn from in history and never sees on a row that it scores.
context:
{% for c in columns if c.name != label %}
#  {{ c.name | text }}: {{ c.kind }}
{% endfor %}
{% for key, file, candidates in sides %}

# A table beside the log. Keep only columns that later activity cannot have changed.
#{{ key }}s:
#  file: {{ file | text }}
#  as_of:  # the day on which the table was taken
#  columns:
{% for c in candidates %}
#    {{ c.name | text }}: {{ c.kind }}
{% endfor %}
{% endfor %}

# group: request_id  # rank within each request, not within all of a user's rows
# incumbent: production_score  # compare every result with the model in production
# k: 5  # nDCG's cut-off
# embargo: 1  # days left out before each window, for labels that arrive late
"""


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: Kind
    binary: bool
    threshold: float | None
    """For a number that is not binary, its median."""


def draft_spec(log: Path, destination: Path) -> None:
    with connect() as db:
        file = TextFile(db, log, ANY_ID)
        found = {key: _named(file, pattern) for key, pattern in NAMES.items()}
        keys = {"user": found["user"], "item": found["item"], "time": found["time"] or found["day"]}
        taken = {*keys.values(), found["day"]}
        columns = _candidates(file, [name for name in file.header if name not in taken])
        binary = [column.name for column in columns if column.binary]
        label = found["label"] if found["label"] in binary else binary[0] if len(binary) == 1 else None
        split, problem = None, None
        try:
            split = _split(file, keys["time"]) if keys["time"] else None
        except AssayError as error:
            problem = str(error).removeprefix(f"{log}: ")
        sides = [(key, _path(path, destination), side) for key, path, side in _sides(file, keys)]
    templates = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.filters["text"] = _text
    draft = templates.from_string(TEMPLATE).render(
        name=log.name.split(".")[0] or "log",
        log=_path(log, destination),
        header=file.header,
        keys=keys,
        day=found["day"] if found["time"] else None,
        label=label,
        columns=columns,
        split=split,
        problem=problem,
        sides=sides,
    )
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.write_text(draft, encoding="utf-8")


def _named(file: TextFile, pattern: str) -> str | None:
    matches = [name for name in file.header if re.fullmatch(pattern, squash(name))]
    return matches[0] if len(matches) == 1 else None


def _candidates(file: TextFile, names: list[str]) -> list[Candidate]:
    with file.reading():
        file.db.execute(f"CREATE OR REPLACE TABLE head AS {file.select('*')} LIMIT {SAMPLE_ROWS}")
    return [_candidate(Cell(file, name)) for name in names]


def _candidate(cell: Cell) -> Candidate:
    x = cell.text
    [(distinct, numeric, binary, listed, median)] = cell.file.db.execute(
        f"""SELECT count(DISTINCT {x}), bool_and({cell.looks_numeric()}),
                   bool_and({x} IS NULL OR {cell.flag()} IS NOT NULL),
                   avg(regexp_matches({x}, '^[^(]*[,|;]\\S[^)]*$')::INT) > 0.05,
                   quantile_disc(try_cast({x} AS DOUBLE), 0.5)
            FROM head"""
    ).fetchall()
    kind: Kind = "list" if listed and not numeric else "category"
    if numeric and distinct > MAX_NUMERIC_CATEGORIES and not squash(cell.column).endswith("id"):
        kind = "number"
    threshold = median if numeric and distinct > 2 and median else None
    return Candidate(cell.column, kind, bool(binary) and distinct == 2, threshold)


def _split(file: TextFile, time: str) -> tuple[date, date] | None:
    day = f"to_timestamp({Cell(file, time).time(None)} // 1000)::DATE"
    with file.reading():
        daily = file.db.execute(f"{file.select(f'{day}, count(*)')} GROUP BY 1 ORDER BY 1").fetchall()
    if len(daily) < 3:
        return None
    days, counts = zip(*daily, strict=True)
    before = np.cumsum([0, *counts[:-1]]) / sum(counts)
    test = 2 + int(np.abs(before[2:] - 0.85).argmin())
    return days[1 + int(np.abs(before[1:test] - 0.7).argmin())], days[test]


def _sides(log: TextFile, keys: dict[str, str | None]) -> list[tuple[str, Path, list[Candidate]]]:
    """Tables in the log's folder that have the user or the item column, but not both."""
    sides = []
    neighbours = [path for path in sorted(log.path.parent.iterdir()) if TABLE_SUFFIXES & set(path.suffixes)]
    for path in neighbours[:MAX_NEIGHBOURS]:
        with suppress(AssayError):  # An unreadable neighbour is just not suggested.
            file = TextFile(log.db, path, ANY_ID)
            shared = [(key, name) for key in ("user", "item") if (name := keys[key]) and file.has(name)]
            if len(shared) == 1 and path != log.path:
                [(key, name)] = shared
                sides.append(
                    (key, path, _candidates(file, [h for h in file.header if squash(h) != squash(name)]))
                )
    return sides


def _path(path: Path, destination: Path) -> str:
    path, folder = path.resolve(), destination.resolve().parent
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _text(value: str) -> str:
    """One line of YAML that reads back as this string, whatever a header holds."""
    is_word = re.fullmatch(r"[\w/][\w./-]*", value) and not value[0].isdigit()
    if is_word and dump_yaml([value]) == f"- {value}\n":
        return value
    return dump_yaml(DoubleQuotedScalarString(value)).strip()
