"""The codes that the base model gives a weight each: ids, categories, and the user crossed with them."""

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Schema
from frozen.kit.codes import Fields, Vocabulary, cross
from frozen.kit.discovery.residuals import Cells, Residuals, varies

MIN_RECURRING = 0.05
MAX_CROSSED = 12
SIDES = np.array([0.15, 0.38, 0.62, 0.85])
TASTE = "user x "


class Tastes:
    """Codes of the user, the item and each column that varies in a list, and of the user with those."""

    def __init__(self, history: pd.DataFrame, schema: Schema) -> None:
        columns = tuple(column for column in schema.columns if column.source != "user")
        self._fields = Fields(history, Schema(columns, {}))
        self._cuts = {name: history[name].quantile(SIDES).to_numpy() for name in schema.names("number")}

        x, residuals = self._fields(history), Residuals.of(history, np.zeros(len(history)))
        varying = [column.name for column in columns if varies(x[column.name], residuals.lists)]
        crossed = _worth_crossing(
            {name: cross(x["user"], x[name])[:, 0] for name in ("item", *varying)}, residuals
        )
        self._crosses = {name: Vocabulary(self._with_user(name, history, x)) for name in crossed}
        self.sizes = {name: self._fields.sizes[name] for name in ("user", "item", *varying)}
        self.sizes |= {TASTE + name: codes.size for name, codes in self._crosses.items()}

    def __call__(self, rows: pd.DataFrame) -> Columns:
        x = self._fields(rows)
        x |= {TASTE + name: codes(self._with_user(name, rows, x)) for name, codes in self._crosses.items()}
        return {name: x[name] for name in self.sizes}

    def _with_user(self, name: str, rows: pd.DataFrame, x: Columns) -> Array:
        if name not in self._cuts:
            return cross(x["user"], x[name])
        # A code for each side of each cut. Near values share most of them, so a taste is a smooth curve.
        values = rows[name].to_numpy()[:, None]
        sides = 1 + 2 * np.arange(len(SIDES)) + (values > self._cuts[name])
        return cross(x["user"], np.where(np.isnan(values), 0, sides))


def _worth_crossing(crosses: Columns, residuals: Residuals) -> list[str]:
    """Those whose values come back in other stretches. On a wide log, the ones with most evidence."""
    evidence = {}
    for name, values in crosses.items():
        cells = Cells.of(values)
        if cells:
            _, information = residuals.by_stretch(cells)
            recurs = (information > 0).sum(axis=0) > 1
            if (recurs[cells.index] & (values != 0)).mean() > MIN_RECURRING:
                evidence[name] = residuals.evidence(cells)[0]
    return sorted(evidence, key=lambda name: -evidence[name])[:MAX_CROSSED]
