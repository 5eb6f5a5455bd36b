"""What the six blocks receive and return.

    features = build_features(history, ctx)                      once, or for each seed if it is random
    model = build_model(features, ctx)                           these three once for each seed
    loss = build_loss(ctx)
    model = train(model, loss, features, history, ctx)
    scores = infer(model, features.transform(rows), ctx)         later, in another process
    final = combine(scores_of_every_seed, ctx)

`history` and `rows` are DataFrames in time order, with a default index. Both have `user`, `item`,
`group` (the list that a row is ranked in), `time` (epoch milliseconds), `day` (days since 1970)
and the columns in `ctx.schema.columns`. Only `history` has `label` (0 or 1) and
`ctx.schema.outcomes`.

Ids and categories are opaque int64 hashes, 0 when missing. A `list` cell is an array of them, and
so is a `text` cell, with one for each word in order. A `number` is a float64, NaN when missing, and
so is a `time` column, in epoch milliseconds. A `vector` cell is a float32 array, of one length in
every row and all NaN when missing.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Array = NDArray[Any]
Columns = dict[str, Array]
"""Features by name. Each is numeric, with one entry on its first axis for each row."""

Kind = Literal["category", "number", "list", "time", "text", "vector"]
Source = Literal["context", "user", "item"]
Together = Literal["timestamp", "list", "none"]
"""Which rows with one timestamp may see each other: all, those of one list, or none.

On a clock of minutes, hours or days, a row with the same timestamp may have come later.
"""

KEYS = ("user", "item", "group", "time", "day")
SEEN, WORTH = "_seen", "_worth"
"""History has these columns if its rows were not all seen or worth alike. `kit.targets` reads them."""
CUTOFF, SHOWN, STAMP = "_cutoff", "_shown", "_at_"
"""With `feedback`, a table has its lists' cut-offs, its rows' logged times and, under this prefix, the time
at which each outcome with `at` arrived. Blocks never get them."""
IS_NEW, WAS = "_is_new", "_was_"
"""A feed also says which rows are new and, under this prefix, what was known of the others."""
FeedbackRules = dict[str, int | Literal["daily", "at"]]
"""When each outcome becomes known: after so many milliseconds, at the next midnight, or at its stamp."""
SIGNATURES = {
    "build_features": ("history", "ctx"),
    "build_model": ("features", "ctx"),
    "build_loss": ("ctx",),
    "train": ("model", "loss", "features", "history", "ctx"),
    "infer": ("model", "x", "ctx"),
    "combine": ("scores", "ctx"),
}


@dataclass(frozen=True)
class Column:
    """A column that is known at impression time, from the log or joined from a side table."""

    name: str
    kind: Kind
    source: Source
    table: str | None = None
    """For a column of one of the spec's `tables`, that table's name. Its source is then its key's."""

    @property
    def side(self) -> str | None:
        """The name of the side table that has it, or None for a column of the log."""
        return self.table or (None if self.source == "context" else self.source)


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    outcomes: dict[str, Kind]
    time_zone: str = "UTC"
    """Whose clock the users live by, as a name such as Europe/Paris."""
    together: Together = "timestamp"
    k: int = 5
    """The cut-off of nDCG."""
    feedback: FeedbackRules = field(default_factory=dict)
    """Empty unless declared formulas get fresh outcomes."""

    def mark(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the same rows, marked with the settings that `Marks.of` reads."""
        # An export marks rows for models that an older kit fitted, so these keys must stay.
        rows.attrs = {"together": self.together, "k": self.k}
        if self.feedback:
            rows.attrs["feedback"] = json.dumps([self.feedback, self.time_zone])
        return rows

    def names(self, kind: Kind | None = None, source: Source | None = None) -> list[str]:
        return [c.name for c in self.columns if kind in (None, c.kind) and source in (None, c.source)]


@dataclass(frozen=True)
class Marks:
    """The schema's settings as `Schema.mark` left them on a table, for kit functions that take no schema."""

    together: Together | None
    """None on a table that was never marked."""
    k: int
    is_sample: bool = False
    """Whether it is a history with only some users' rows, so that most users to score are not in it."""

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Marks:
        return cls(rows.attrs.get("together"), rows.attrs.get("k", Schema.k), "sample" in rows.attrs)


@dataclass(frozen=True)
class Finding:
    """A feature that proved useful, to be told to the user. It never enters a prompt."""

    text: str
    columns: list[str]
    gain: float
    """In the primary metric, on rows that did not select it."""
    expression: list[Any]
    """Empty for one of `own_features`, whose name is its text."""
    sentence: str = ""
    """Its direction and size in words. The submission adds it."""


class Role(Enum):
    """What a feature is, for a model that treats some features apart."""

    PLAIN = "plain"
    """A fact about the row, which is fitted before the weights of its codes."""
    PAST = "past"
    """Learnt from earlier outcomes, as those weights are, and fitted after them."""
    HINT = "hint"
    """Too weak for a term of its own, so only trees take it."""
    WEAK = "weak"
    """One of many that each get a strongly shrunk slope."""
    USER_CROSS = "user x"
    """The user crossed with a column."""


@dataclass
class Features:
    """Features fitted on history, and the way to compute them for any other rows."""

    train: Columns
    """One entry for each history row."""
    transform: Callable[[pd.DataFrame], Columns]
    """The same features for rows to score. A row may use earlier rows, never later ones."""
    sizes: dict[str, int] = field(default_factory=dict)
    """For each feature that holds category codes, how many codes there are."""
    user_level: tuple[str, ...] = ()
    """Features that depend on the user alone. The guard checks it."""
    findings: tuple[Finding, ...] = ()
    roles: dict[str, Role] = field(default_factory=dict)
    unexplained: float = 0
    """The log likelihood that a scan's holdout gained from formulas which these features leave out."""

    def names(self, role: Role) -> list[str]:
        """Return the features that have this role, in the order of `train`."""
        if self.roles:
            return [name for name in self.train if self.roles.get(name) is role]
        # A user's copy of a library block of Assay 0.2.0 gives a role only as the start of a name.
        return [name for name in self.train if name.startswith(f"{role.value} ")]


class Services(Protocol):
    """The harness behind a `Context` while blocks fit."""

    def part(self, ctx: Context, key: list[Any], make: Callable[[], Any]) -> Any: ...

    def scan(self, ctx: Context, limit: int) -> Any: ...

    def formulas(self, formulas: Mapping[str, Any]) -> Columns: ...


@dataclass
class Context:
    """The harness's side of a block call. torch's global generator is already seeded."""

    schema: Schema
    params: dict[str, Any] = field(repr=False)
    threads: int = 1
    device: str = "cpu"
    _seed: int = 0
    read: set[str] = field(default_factory=set)
    points: list[tuple[str, float]] = field(default_factory=list)
    drew: bool = False
    shared: dict[str, Any] = field(default_factory=dict, repr=False)
    services: Services | None = field(default=None, repr=False)

    def param(self, name: str, default: T) -> T:
        """Return a value from the `model` section of params.yaml. Only keys read this way count as read."""
        self.read.add(name)
        value: T = self.params.get(name, default)
        return value

    def share(self, name: str, make: Callable[[], T]) -> T:
        """Return what `make` gives, as JSON, made once for all seeds and cached as a `part` is."""
        if name not in self.shared:
            self.shared[name] = self.part(name, lambda: json.loads(json.dumps(make())))
        value: T = self.shared[name]
        return value

    def part(self, name: str, make: Callable[[], T], *depends_on: Any) -> T:
        """Return what `make` fits, cached for fits with the same history and blocks.

        `depends_on` must hold each param that it depends on, apart from those that build_features has read.
        """
        value: T = self.services.part(self, [name, *depends_on], make) if self.services else make()
        return value

    def scan(self, limit: int) -> Any:
        """Return what `kit.scan` finds in history. It is made once, for every model that asks."""
        return self._while_fitting("scan").scan(self, limit)

    def formulas(self, formulas: Mapping[str, Any]) -> Columns:
        """Declare formulas by name, as text or as expressions, and return their values for history's rows.

        The rows that `transform` gets will have a column for each.
        """
        return self._while_fitting("formulas").formulas(formulas)

    @property
    def seed(self) -> int:
        """The seed for `np.random.default_rng(ctx.seed)`, or any other generator."""
        self.drew = True
        return self._seed

    def log(self, value: float | None = None, **series: float) -> None:
        """Add a point to the training curve, or to named series: `ctx.log(loss=0.4, auc=0.7)`."""
        unnamed = {} if value is None else {"curve": value}
        self.points += [(name, float(point)) for name, point in (unnamed | series).items()]

    @property
    def curve(self) -> list[float]:
        """The points that have no name or, if all have one, those of the first series."""
        names = {name: None for name, _ in self.points}
        chosen = "curve" if "curve" in names else next(iter(names), None)
        return [point for name, point in self.points if name == chosen]

    def _while_fitting(self, method: str) -> Services:
        if self.services is None:
            raise RuntimeError(f"ctx.{method} works only while the harness fits a model")
        return self.services


def is_hidden(column: str) -> bool:
    """Return whether it is one of the columns that say when outcomes arrive."""
    return column in (CUTOFF, SHOWN) or column.startswith(STAMP)
