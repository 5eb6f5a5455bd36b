"""`assay.sample()`: what blocks get, in the caller's own process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from agent.research.sample import Sample
from frozen.contracts import Columns, Context
from frozen.runner.blocks import for_blocks
from frozen.runner.services import FitServices


class _NotebookServices(FitServices):
    """There is no harness to add declared formulas to the rows later, so they get them at once."""

    rows: pd.DataFrame

    def formulas(self, formulas: Mapping[str, Any]) -> Columns:
        for name in formulas:  # a cell may be edited and run again
            if self.declared.declared.pop(name, None):
                del self.rows[name]
        found = super().formulas(formulas)
        with_columns = self.declared.attach(self.rows.drop(columns=self.declared.declared, errors="ignore"))
        for name in found:
            self.rows[name] = with_columns[name]
        return found


def inputs(folder: Path, params: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame, Context]:
    sample = Sample.load(folder)
    history, rows = (sample.schema.mark(table.to_pandas()) for table in (sample.history, sample.rows))
    services = _NotebookServices.without_cache(history, sample.schema)
    services.rows = rows = for_blocks(rows)
    return for_blocks(history), rows, Context(sample.schema, params, services=services)
