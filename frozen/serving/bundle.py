"""export.json: all that an exported model needs beside its fitted states."""

from collections import Counter

from pydantic import BaseModel

from frozen.contracts import Column, FeedbackRules, Kind, Schema, Together
from frozen.data.spec.feedback import Stamped
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec, squash
from frozen.records.portfolio import Blend

FILE = "export.json"


class Bundle(BaseModel):
    format: int = 1
    version: str
    run: str
    spec: Spec
    """With bare file names. Only its columns and reading rules are used."""
    outcomes: dict[str, Kind]
    outcome_headers: list[str]
    together: Together
    vector_lengths: dict[str, int]
    portfolio: Blend
    seeds: list[int]
    packages: dict[str, str]
    feedback: FeedbackRules = {}
    fed_headers: dict[str, str] = {}
    """The header of each outcome in `feedback`, by its name."""
    horizon_ms: int = 0
    read_earlier_rows: list[str] = []
    """The members whose own code may use a user's earlier rows."""
    fit: str = ""
    """A hash of the fitted models."""

    @property
    def block_schema(self) -> Schema:
        spec = self.spec
        return Schema(
            tuple(declared(spec)), self.outcomes, spec.time_zone, self.together, spec.k, self.feedback
        )

    def feed_headers(self) -> list[str]:
        """Return the columns in which a frame gives its outcomes, and their stamps."""
        return list(dict.fromkeys([*self.fed_headers.values(), *self.stamp_headers().values()]))

    def stamp_headers(self) -> dict[str, str]:
        arrivals = {name: self.spec.arrival(header) for name, header in self.fed_headers.items()}
        return {name: each.at for name, each in arrivals.items() if isinstance(each, Stamped)}

    def overrides(self) -> dict[Column, str]:
        """Return, for each side column, the name under which a frame may give it.

        That is its header or, where the log or the other side table has that header too, `user_` or `item_`
        and its header.
        """
        columns = declared(self.spec)
        in_log = [*self.spec.key_columns(), *self.outcome_headers, *(name for _, name in self.spec.hidden())]
        uses = Counter(map(squash, [*in_log, self.spec.incumbent or "", *columns.values()]))
        return {
            column: header if uses[squash(header)] == 1 else f"{column.side}_{header}"
            for column, header in columns.items()
            if column.side
        }
