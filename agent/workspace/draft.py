"""Draft a dataset spec from a log. What the log does not settle is left open for the user.

The draft is committed, so it quotes no row, and no value that few users have.
"""

import re
from functools import partial
from pathlib import Path

import jinja2
from pydantic import ValidationError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from agent.workspace import roles, survey
from frozen.data.audit.order_signs import order_notice, position_notice
from frozen.data.read.database import connect
from frozen.data.read.reader import DelimitedFile
from frozen.data.spec.spec import NEEDS_NEGATIVES, ONE_ROW
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from frozen.files import dump_yaml, write_atomic

TEMPLATE = Path(__file__).with_name("draft.yaml.j2")
NO_HEADER = "The log has no header line, so its columns have numbers for names: see `header`."
NO_ITEM = f"No column looks like an item's id, so choose it yourself if there is one. {ONE_ROW}"
SOME_WITHOUT_ITEM = f"Some rows have no item. {ONE_ROW}"
NO_LABEL = f"No column looks like a label. {NEEDS_NEGATIVES}"
ANONYMOUS = (
    "Some rows have no user. They count as cold users, and `group` should name their request or session."
)


def draft_spec(log: Path, destination: Path, encoding: str = "utf-8") -> list[str]:
    """Write the draft. Returns what the user should be told about it."""
    try:
        encoding = Reading(encoding=encoding).encoding
    except ValidationError:
        raise AssayError(f"Python knows no text encoding named {encoding!r}") from None

    with connect() as db:
        files, has_header = survey.open_log(db, log, encoding)
        file = files[0]
        survey.sample(files)
        found = {key: survey.named(file, key) for key in survey.NAMES}
        columns = survey.guess_columns(file, {found[key] for key in ("user", "item", "time", "day")})
        columns = [survey.without_personal_values(file, each, found["user"]) for each in columns]

        times = [column.name for column in columns if column.kind == "time"]
        time = found["time"] or found["day"] or (times[0] if len(times) == 1 else None)
        keys = {"user": found["user"], "item": found["item"], "time": time}
        columns = [column for column in columns if column.name != time]
        seen = roles.find(file, keys, columns, found["label"])
        keys["item"] = seen.item
        columns = [column for column in columns if column.name != seen.item]

        has_duplicates = survey.has_repeats(file, survey.usable(file))
        causes = {
            NO_HEADER: not has_header,
            NO_ITEM: not keys["item"],
            SOME_WITHOUT_ITEM: keys["item"] and survey.has_gaps(file, keys["item"]),
            NO_LABEL: not any(
                column.binary or column.threshold or column.words or column.has_gaps for column in columns
            ),
            ANONYMOUS: keys["user"] and not seen.is_request and survey.has_gaps(file, keys["user"]),
        }

        split, problem = None, None
        try:
            split = survey.propose_split(files, time) if time else None
        except AssayError as error:
            problem = str(error).removeprefix(f"{log}: ")
        sides = survey.side_tables(db, log, keys, columns, encoding)

    notices = [notice for notice, holds in causes.items() if holds]
    is_ranked = seen.is_request and bool(seen.positions)
    if not is_ranked:
        notices += [*map(position_notice, seen.positions), *map(order_notice, seen.scores)]
    taken = {
        seen.label,
        seen.shuffled,
        seen.group if seen.is_request else None,
        *seen.positions,
        *seen.scores,
    }
    templates = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.filters["text"] = _text
    draft = templates.from_string(TEMPLATE.read_text("utf-8")).render(
        notices=notices,
        name=log.name.split(".")[0] or "log",
        log=_path(log, destination),
        encoding=encoding,
        header=file.lines.header if isinstance(file, DelimitedFile) and not has_header else file.header,
        has_header=has_header,
        separator=file.lines.separator if isinstance(file, DelimitedFile) else None,
        keys=keys,
        day=found["day"] if found["day"] != time else None,
        roles=seen,
        is_ranked=is_ranked,
        columns=columns,
        context=[column for column in columns if column.name not in (*taken, *seen.outcomes)],
        has_duplicates=has_duplicates,
        split=split,
        is_time_unread=problem is not None,
        sides=sides,
        path_of=partial(_path, destination=destination),
    )
    write_atomic(destination, f"{draft}\n".encode())
    return [*notices, problem] if problem else notices  # it quotes a row, so it stays out of the draft


def _path(path: Path, destination: Path) -> str:
    folder = destination.resolve().parent
    path = path.parent.resolve() / path.name
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _text(value: str) -> str:
    """Return one line of YAML that reads back as this string, whatever a header holds."""
    is_word = re.fullmatch(r"[\w/][\w./-]*", value) and not value[0].isdigit()
    if is_word and dump_yaml([value]) == f"- {value}\n":
        return value
    return dump_yaml(DoubleQuotedScalarString(value)).strip()
