"""The codes that the base model gives a weight each: ids, categories, and the user crossed with them."""

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Marks, Role, Schema
from frozen.kit.codes import Fields, Vocabulary, cross
from frozen.kit.discovery.residuals import BinnedFeature, Residuals, list_numbers, varies
from frozen.kit.splits import as_slice, whole_users

MIN_RECURRING = 0.05
MAX_CROSSED, CHOOSING_ROWS = 12, 300_000
CUT_QUANTILES = np.array([0.15, 0.38, 0.62, 0.85])
FIRST_SIDES = 1 + 2 * np.arange(len(CUT_QUANTILES))
USER_CROSS = f"{Role.USER_CROSS.value} "


class Tastes:
    """Codes of the user, the item and each column that varies in a list, and their crosses with the user."""

    def __init__(self, history: pd.DataFrame, schema: Schema) -> None:
        columns = tuple(column for column in schema.columns if column.source != "user")
        self._fields = Fields(history, Schema(columns, {}))
        self._cuts = {
            name: history[name].quantile(CUT_QUANTILES).to_numpy() for name in schema.names("number")
        }

        x, lists = self._fields(history), list_numbers(history)
        varying = [column.name for column in columns if varies(x[column.name], lists)]

        # Most users are not in a sample. Their tastes must come from formulas, which see every row.
        possible = () if Marks.of(history).is_sample else ("item", *varying)
        some = as_slice(whole_users(history, CHOOSING_ROWS))
        crosses = {name: cross(x["user"][some], x[name][some])[:, 0] for name in possible}
        crossed = _worth_crossing(crosses, Residuals.of(history, np.zeros(len(history)), some))
        self._crosses = {name: Vocabulary(self._with_user(name, history, x)) for name in crossed}
        self.sizes = {name: self._fields.sizes[name] for name in ("user", "item", *varying)}
        self.sizes |= {USER_CROSS + name: codes.size for name, codes in self._crosses.items()}

    def __call__(self, rows: pd.DataFrame) -> Columns:
        x = self._fields(rows)
        x |= {
            USER_CROSS + name: codes(self._with_user(name, rows, x)) for name, codes in self._crosses.items()
        }
        return {name: x[name] for name in self.sizes}

    def _with_user(self, name: str, rows: pd.DataFrame, x: Columns) -> Array:
        if name not in self._cuts:
            return cross(x["user"], x[name])
        # A code for each side of each cut. Near values share most of them, so a taste is a smooth curve.
        values = rows[name].to_numpy()[:, None]
        sides = FIRST_SIDES + (values > self._cuts[name])
        return cross(x["user"], np.where(np.isnan(values), 0, sides))


def is_user_cross(name: str) -> bool:
    """Return whether `Tastes` gave this name to a cross. Blocks hand `Additive` names, and no roles."""
    return name.startswith(USER_CROSS)


def _worth_crossing(crosses: Columns, residuals: Residuals) -> list[str]:
    """Return the crosses whose values recur in other stretches. On a wide log, those with most evidence."""
    evidence = {}
    for name, values in crosses.items():
        bins = BinnedFeature.of(values)
        if bins:
            _, information = residuals.by_stretch(bins)
            recurs = (information > 0).sum(axis=0) > 1
            if (recurs[bins.index] & (values != 0)).mean() > MIN_RECURRING:
                evidence[name] = residuals.evidence(bins)[0]
    return sorted(evidence, key=lambda name: -evidence[name])[:MAX_CROSSED]
