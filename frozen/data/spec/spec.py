"""The dataset spec: which files hold a log, what its columns mean and where its windows begin."""

import math
import re
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from frozen.data.spec import sources
from frozen.data.spec.columns import MAX_GUARDRAILS
from frozen.data.spec.cuts import Cut, Gap, RelativeCut, in_zone
from frozen.data.spec.feedback import Arrival, FeedbackSpec, Stamped
from frozen.data.spec.tables import INHERITED, Declared, KeyedTable, Reading, SideTable, Strict
from frozen.errors import AssayError
from frozen.files import read_yaml

ONE_ROW = (
    "One row must be one item shown to one user, with its own label. "
    "docs/your-own-log.md turns event streams and packed lists into such rows."
)
NEEDS_NEGATIVES = (
    "Assay learns to put chosen items above the others, so the log needs a label, and rows for "
    "items that were shown and not chosen (negatives)."
)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_texts(value: Any) -> list[str]:
    return [str(word) for word in _as_list(value)]


Paths = Annotated[list[Path], BeforeValidator(_as_list)]


def squash(column: str) -> str:
    """Return a header without case or punctuation, so that `User ID`, `userId` and `user_id` are equal."""
    return re.sub(r"[\W_]+", "", column).casefold()


class Label(Strict):
    column: str
    at_least: float | None = None
    one_of: Annotated[list[str], BeforeValidator(_as_texts), Field(min_length=1)] | None = None
    filled: bool = False
    """Whether a row is positive if the cell is not empty, as with the time of a purchase."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        given = {"at_least": self.at_least is not None, "one_of": bool(self.one_of), "filled": self.filled}
        rules = [rule for rule, is_given in given.items() if is_given]
        if len(rules) > 1:
            raise ValueError(f"give `{rules[0]}` or `{rules[1]}`, not both")
        return self

    def in_words(self) -> str:
        """Return what a positive row's cell holds, or nothing for a flag."""
        if self.at_least is not None:
            return f"{self.at_least:g} or more"
        return " or ".join(self.one_of or []) or "filled" * self.filled


class GuardrailSpec(Strict):
    column: str
    direction: Literal["up", "down"] = "up"
    """The direction in which a change is good."""


def _as_column(value: Any) -> Any:
    return {"column": value} if isinstance(value, str) else value


class Split(Strict):
    valid: Cut
    test: Cut
    end: Cut | None = None
    """The first day or moment left out."""


class Spec(Reading):
    name: str
    description: str | None = Field(None, max_length=10_000)
    log: Paths = Field(min_length=1)
    user: str
    item: str
    time: str
    time_is: Literal["shown", "acted"] = "shown"
    day: str | None = None
    label: Annotated[Label, BeforeValidator(_as_column)]
    context: Declared = {}
    outcomes: Declared = {}
    """Kinds of outcome columns, where the first rows would suggest the wrong one."""
    users: SideTable | None = None
    items: SideTable | None = None
    tables: list[KeyedTable] = Field([], max_length=10)
    split: Split
    folds: list[Cut] | None = Field(None, max_length=10)
    embargo: Gap = timedelta(0)
    """What is left out between a window and its history."""
    time_zone: str = "UTC"
    day_format: str | None = None
    duplicates: Literal["keep", "drop"] | None = None
    group: str | None = None
    k: int = Field(5, ge=1, le=1000)
    ties: Literal["average", "row_order"] = "average"
    refit: bool = True
    trusted: list[str] = []
    """Declared columns, or the time column, that a person has audited."""
    incumbent: str | None = None
    position: str | None = None
    shuffled: str | None = None
    propensity: str | None = None
    value: str | dict[str, float] | None = None
    """A column, or a weight for each of several."""
    feedback: FeedbackSpec | None = None
    horizon: Gap | None = None
    """How long a server remembers a row."""
    guardrails: list[Annotated[GuardrailSpec, BeforeValidator(_as_column)]] = Field(
        [], max_length=MAX_GUARDRAILS
    )
    random_log: Paths = []
    baseline_fields: list[str] | None = Field(None, min_length=1)
    simulated: bool = False
    note: str | None = None
    published_valid: float | None = None

    @field_validator("description", mode="before")
    @classmethod
    def _one_text(cls, description: Any) -> Any:
        """Return the description as one text. People also write it as a line for each column."""
        if isinstance(description, dict):
            return "\n".join(f"{column}: {words}" for column, words in description.items())
        return description

    @field_validator("value", mode="before")
    @classmethod
    def _weights(cls, value: Any) -> Any:
        weights = list(value.values()) if isinstance(value, dict) else [1]
        if not (weights and all(isinstance(each, int | float) and 0 < each < math.inf for each in weights)):
            raise ValueError("give each outcome a weight above 0, as in `{clicked: 1, bought: 10}`")
        return value

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except (LookupError, ValueError, OSError):
            raise ValueError(f"{zone!r} is not a zone name such as Europe/Paris") from None
        return zone

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        fixed = [in_zone(cut, self.time_zone) for cut in self.cuts() if not isinstance(cut, RelativeCut)]
        if any(earlier >= later for earlier, later in pairwise(fixed)):
            raise ValueError("dates must rise: each of folds, then split.valid, split.test and split.end")

        if self.label.column == self.item:
            raise ValueError(f"{self.item!r} cannot be both the item and the label. {ONE_ROW}")
        for role, column in self.hidden():
            if column in self.shown():
                raise ValueError(f"{column!r} is {role}, so it cannot also be a key or context column")
        if self.incumbent in self.key_columns():
            raise ValueError(f"{self.incumbent!r} is the incumbent, so it cannot also be a key")
        if self.position and not self.group:
            raise ValueError("position needs `group`: the request or page that a position is counted in")
        if self.shuffled and not self.position:
            raise ValueError("shuffled needs `position`: where each row of a shuffled list was shown")
        if len({guardrail.column for guardrail in self.guardrails}) < len(self.guardrails):
            raise ValueError("guardrails names a column twice")
        if self.incumbent == self.label.column:
            raise ValueError(f"{self.incumbent!r} cannot be both the label and the incumbent")

        auditable = {
            self.time,
            *self.context,
            *(name for side in self.sides().values() for name in side.columns),
        }
        unknown = {*self.trusted} - auditable
        if unknown:
            raise ValueError(f"trusted: {min(unknown)!r} is neither a declared column nor the time column")
        return self

    @model_validator(mode="after")
    def _can_be_fed_and_joined(self) -> Self:
        if self.feedback is not None and not self.group:
            raise ValueError(
                "feedback needs `group`: the request that a row was ranked in. Without it, a row could be "
                "scored with the outcomes of its own list"
            )
        named = self.feedback if isinstance(self.feedback, dict) else {}
        for column in {*named, *self.stamps().values()}.intersection(self.shown()):
            raise ValueError(f"feedback: {column!r} is a key or a context column, so it is not an outcome")
        if self.horizon == timedelta(0):
            raise ValueError("horizon must be above 0")

        keys = {self.user, self.item, *(name for name, kind in self.context.items() if kind == "category")}
        for side in self.sides().values():
            if isinstance(side, KeyedTable) and side.key not in keys:
                raise ValueError(
                    f"tables: the key {side.key!r} of {side.file.name} is not declared. Declare it as a "
                    "category in `context`, `users`, `items` or an earlier table"
                )
            keys.update(name for name, kind in side.columns.items() if kind == "category")
        return self

    def arrival(self, header: str) -> Arrival | None:
        """Return when this outcome becomes known, if `feedback` says."""
        if not isinstance(self.feedback, dict):
            return self.feedback
        return next((each for name, each in self.feedback.items() if squash(name) == squash(header)), None)

    def stamps(self) -> dict[str, str]:
        """Return, by each outcome with `at`, the column that has its times."""
        named = self.feedback if isinstance(self.feedback, dict) else {}
        return {outcome: each.at for outcome, each in named.items() if isinstance(each, Stamped)}

    def value_weights(self) -> dict[str, float]:
        return {self.value: 1} if isinstance(self.value, str) else self.value or {}

    def cuts(self) -> list[date | RelativeCut]:
        end = [self.split.end] if self.split.end else []
        return [*(self.folds or []), self.split.valid, self.split.test, *end]

    def is_relative(self) -> bool:
        return any(isinstance(cut, RelativeCut) for cut in self.cuts())

    def key_columns(self) -> list[str]:
        return [key for key in (self.user, self.item, self.time, self.day, self.group) if key is not None]

    def shown(self) -> list[str]:
        """Return the log's columns that a model sees on a row to score."""
        return [*self.key_columns(), *self.context]

    def hidden(self) -> list[tuple[str, str]]:
        """Return the role and the name of each column that a model must not see on a row to score."""
        roles = {"the label": self.label.column, "the position": self.position}
        roles |= {"the propensity": self.propensity, "the flag of shuffled lists": self.shuffled}
        guardrails = [("a guardrail", guardrail.column) for guardrail in self.guardrails]
        return [(role, name) for role, name in roles.items() if name] + guardrails

    def is_trusted(self, header: str) -> bool:
        """Return whether the column is listed as trusted, or is production's score, which came before."""
        return header in (*self.trusted, self.incumbent)

    def masks_times(self) -> bool:
        """Return whether blocks get other times than the log has."""
        return self.time_is == "acted" or self.position is not None

    def sides(self) -> dict[str, SideTable]:
        """Return the side tables by name, in the order in which they are joined."""
        found = {name: side for name, side in (("user", self.users), ("item", self.items)) if side}
        return found | {f"table{number}": side for number, side in enumerate(self.tables, 1)}

    def with_sides(self, sides: dict[str, SideTable]) -> Self:
        tables = [side for name, side in sides.items() if name not in ("user", "item")]
        changes = {"users": sides.get("user"), "items": sides.get("item"), "tables": tables}
        return self.model_copy(update={key: value for key, value in changes.items() if value})

    def side_reading(self, name: str) -> SideTable:
        """Return a side table's spec, with the log's reading rules wherever it gives none of its own."""
        own = self.sides()[name]
        return own.model_copy(update=self.model_dump(include=INHERITED - own.model_fields_set))

    def table_paths(self) -> list[Path]:
        return [*self.log, *self.random_log, *(side.file for side in self.sides().values())]

    def files(self) -> list[Path]:
        return [file for table in self.table_paths() for file in sources.parts(table)]

    def portable(self) -> dict[str, Any]:
        """Return the spec with bare file names, to record where no path of one machine belongs."""
        data = self.model_dump(mode="json")
        for key in ("log", "random_log"):
            data[key] = [Path(path).name for path in data[key]]
        for fields, side in zip(side_fields(data), self.sides().values(), strict=True):
            fields["file"] = side.file.name
        for key in ("tables", "feedback", "horizon"):  # so that a spec of Assay 0.2.0 keeps its hash
            if not data[key]:
                del data[key]
        data["partitions"] = [sources.partition_columns(file) for file in self.files()]
        return data


def side_fields(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the side tables of a dumped spec, in the order of `Spec.sides`."""
    return [side for side in (fields.get("users"), fields.get("items"), *fields.get("tables", [])) if side]


def load_spec(path: Path) -> Spec:
    """Read a spec. Its paths become absolute and its globs are expanded."""
    try:
        spec = Spec.model_validate(read_yaml(path))
    except ValidationError as error:
        raise AssayError(f"{path}: {_explain(error)}") from None

    folder = path.resolve().parent
    spec.log = [found for pattern in spec.log for found in sources.find(folder, pattern, path)]
    spec.random_log = [found for pattern in spec.random_log for found in sources.find(folder, pattern, path)]
    logs = [file.resolve() for table in spec.log + spec.random_log for file in sources.parts(table)]
    if len(set(logs)) < len(logs):
        raise AssayError(f"{path} names a log file twice, which would count its rows twice.")

    for side in spec.sides().values():
        side.file, *more = sources.find(folder, side.file, path)
        if more:
            raise AssayError(f"{path}: a side table is one file or folder, but {more[0]} matches too.")
    return spec


def _explain(error: ValidationError) -> str:
    plain = {"extra_forbidden": "unknown key", "missing": "this key is required"}
    problems = []
    for problem in error.errors():
        cause = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        if problem["input"] is None:
            cause = "needs a value"
        problems.append(f"{'.'.join(map(str, problem['loc']))}: {cause}".removeprefix(": "))

    lacks_label = any(problem["loc"] == ("label",) for problem in error.errors())
    return "; ".join(problems) + (f". {NEEDS_NEGATIVES}" if lacks_label else "")
