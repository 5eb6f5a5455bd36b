"""export.json: all that an exported model needs beside its fitted states."""

from collections import Counter

from pydantic import BaseModel

from frozen.contracts import Column, Kind, Together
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

    def overrides(self) -> dict[Column, str]:
        """Return, for each side column, the name under which a frame may give it.

        That is its header or, where the log or the other side table has that header too, `user_` or `item_`
        and its header.
        """
        columns = declared(self.spec)
        in_log = [*self.spec.key_columns(), *self.outcome_headers, *(name for _, name in self.spec.hidden())]
        uses = Counter(map(squash, [*in_log, self.spec.incumbent or "", *columns.values()]))
        return {
            column: header if uses[squash(header)] == 1 else f"{column.source}_{header}"
            for column, header in columns.items()
            if column.source != "context"
        }
