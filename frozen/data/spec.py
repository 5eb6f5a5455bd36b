"""The dataset spec: which files hold a log, what its columns mean and where its windows begin."""

import glob
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from frozen.contracts import Kind, Source
from frozen.errors import AssayError
from frozen.files import read_yaml

Paths = Annotated[list[Path], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
Declared = Annotated[dict[str, Kind], BeforeValidator(lambda value: value or {})]


def squash(column: str) -> str:
    """What spellings of one header share: `User ID`, `userId` and `user_id` are one column."""
    return re.sub(r"[\W_]+", "", column).casefold()


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Label(Strict):
    column: str
    at_least: float | None = None


class SideTable(Strict):
    file: Path
    key: str | None = None
    """The id column, where it is not named as in the log."""
    columns: Declared
    as_of: date | None = None


class Split(Strict):
    valid: date
    test: date
    end: date | None = None
    """The first day left out."""


class Spec(Strict):
    name: str
    log: Paths = Field(min_length=1)
    user: str
    item: str
    time: str
    day: str | None = None
    label: Annotated[Label, BeforeValidator(lambda v: {"column": v} if isinstance(v, str) else v)]
    context: Declared = {}
    outcomes: Declared = {}
    """Kinds of outcome columns, where the first rows would suggest the wrong one."""
    users: SideTable | None = None
    items: SideTable | None = None
    split: Split
    folds: list[date] | None = Field(None, max_length=10)
    embargo: int = Field(0, ge=0, le=3650)
    """Days left out between a window and its history."""
    time_zone: str = "UTC"
    time_format: str | None = None
    day_format: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Literal["utf-8", "utf-16", "latin-1"] = "utf-8"
    group: str | None = None
    k: int = Field(5, ge=1, le=1000)
    ties: Literal["average", "row_order"] = "average"
    refit: bool = True
    incumbent: str | None = None
    random_log: Paths = []
    baseline_fields: list[str] | None = Field(None, min_length=1)
    simulated: bool = False
    note: str | None = None
    published_valid: float | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        days = [*(self.folds or []), self.split.valid, self.split.test, self.split.end or date.max]
        if days != sorted(set(days)):
            raise ValueError("dates must rise: each of folds, then split.valid, split.test and split.end")
        shown = [self.user, self.item, self.time, self.day, self.group, *self.context]
        for key, column in (("label", self.label.column), ("incumbent", self.incumbent)):
            if column and squash(column) in {squash(name) for name in shown if name}:
                raise ValueError(f"{column!r} is the {key}, so it cannot also be a key or context column")
        if self.incumbent and squash(self.incumbent) == squash(self.label.column):
            raise ValueError(f"{self.incumbent!r} cannot be both the label and the incumbent")
        return self

    def sides(self) -> dict[Source, SideTable]:
        both: dict[Source, SideTable | None] = {"user": self.users, "item": self.items}
        return {source: side for source, side in both.items() if side}

    def files(self) -> list[Path]:
        return [*self.log, *self.random_log, *(side.file for side in self.sides().values())]

    def portable(self) -> dict[str, Any]:
        """The spec with bare file names, to record where no path of one machine belongs."""
        data = self.model_dump(mode="json")
        for key in ("log", "random_log"):
            data[key] = [Path(path).name for path in data[key]]
        for source, side in self.sides().items():
            data[f"{source}s"]["file"] = side.file.name
        return data


def load_spec(path: Path) -> Spec:
    """Read a spec. Its paths become absolute and its globs are expanded."""
    try:
        spec = Spec.model_validate(read_yaml(path))
    except ValidationError as error:
        raise AssayError(f"{path}: {_explain(error)}") from None
    folder = path.resolve().parent
    spec.log = [file for pattern in spec.log for file in _find(folder, pattern, path)]
    spec.random_log = [file for pattern in spec.random_log for file in _find(folder, pattern, path)]
    if len(set(logs := spec.log + spec.random_log)) < len(logs):
        raise AssayError(f"{path} names a log file twice, which would count its rows twice.")
    for side in spec.sides().values():
        side.file, *more = _find(folder, side.file, path)
        if more:
            raise AssayError(f"{path}: a side table is one file, but its pattern also matches {more[0]}.")
    return spec


def _find(folder: Path, pattern: Path, spec_path: Path) -> list[Path]:
    pattern = pattern.expanduser()
    if (folder / pattern).is_file():
        return [(folder / pattern).resolve()]
    matches = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207 (may be absolute)
    files = [(folder / match).resolve() for match in sorted(matches) if (folder / match).is_file()]
    if not files:
        raise AssayError(f"{spec_path} names {pattern}, but there is no such file: {folder / pattern}")
    return files


def _explain(error: ValidationError) -> str:
    plain = {"extra_forbidden": "unknown key", "missing": "this key is required"}
    problems = []
    for problem in error.errors():
        cause = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        if problem["input"] is None:
            cause = "needs a value"
        problems.append(f"{'.'.join(map(str, problem['loc']))}: {cause}".removeprefix(": "))
    return "; ".join(problems)
