"""Where the windows lie: validation and test from the spec, and the backtest folds before them."""

from datetime import date, timedelta
from itertools import pairwise

import numpy as np

from frozen.data.manifest import Window
from frozen.data.parquet import day_date, day_number
from frozen.data.reader import Database
from frozen.data.spec import Spec
from frozen.errors import AssayError

FOLDS = 3
MIN_HISTORY_SHARE = 0.4
"""A fold fitted on less of the training rows than this would rank models as a smaller log does."""
MIN_MIXED_LISTS = 50


class Calendar:
    """Cuts a typed log into windows, and counts what falls in each."""

    def __init__(self, db: Database, spec: Spec) -> None:
        self.db, self.spec = db, spec
        daily = db.execute("SELECT day, count(*), max(time) FROM log GROUP BY day ORDER BY day").fetchall()
        if not daily:
            raise AssayError(f"The log has no rows: {spec.log[0]}")
        self.days, self.counts, self.latest = np.array(daily).T
        self.first, self.last = day_date(int(self.days[0])), day_date(int(self.days[-1]))

    def windows(self) -> dict[str, Window]:
        split = self.spec.split
        valid = self._usable("valid", self.measure("valid", split.valid, split.test))
        test = self._usable("test", self.measure("test", split.test, split.end or self.last + timedelta(1)))
        folds = self._derived_folds() if self.spec.folds is None else self._folds(self.spec.folds)
        return {name: self._usable(name, fold) for name, fold in folds.items()} | {
            "valid": valid,
            "test": test,
        }

    def measure(self, name: str, start: date, end: date, table: str = "log") -> Window:
        sealed = name.startswith("test")
        cut = self.spec.split.valid if sealed and not self.spec.refit else start
        history_end = cut - timedelta(self.spec.embargo)
        latest = self.latest[self.days < day_number(history_end)].max(initial=0)
        mixed = "NULL" if sealed else "min(label) < max(label)"
        key = 'raw_user, "group"' if self.spec.group else "raw_user"
        lists = f"""SELECT raw_user, count(*) n, count_if(time < {latest}) early, ({mixed})::INT mixed
                    FROM {table} WHERE {between(start, end)} GROUP BY {key}"""
        totals = f"SELECT sum(n), count(DISTINCT raw_user), sum(mixed), sum(early) FROM ({lists})"
        [(rows, users, mixed_lists, overlap)] = self.db.execute(totals).fetchall()
        return Window(
            start=start,
            end=end,
            history_end=history_end,
            rows=rows or 0,
            users=users,
            mixed_lists=mixed_lists,
            history_rows=self.rows_before(history_end),
            overlap=overlap or 0,
        )

    def rows_before(self, day: date) -> int:
        return int(self.counts[self.days < day_number(day)].sum())

    def _folds(self, starts: list[date]) -> dict[str, Window]:
        spans = enumerate(pairwise([*starts, self.spec.split.valid]), 1)
        return {f"fold{i}": self.measure("fold", start, end) for i, (start, end) in spans}

    def _derived_folds(self) -> dict[str, Window]:
        """As many useful folds as fit, up to three, each as long as validation where there is room."""
        split = self.spec.split
        seen = np.cumsum(self.counts[self.days < day_number(split.valid)])
        earliest = self.days[np.searchsorted(seen, MIN_HISTORY_SHARE * seen[-1])] + 1 + self.spec.embargo
        room = min(day_number(split.valid) - int(earliest), FOLDS * (split.test - split.valid).days)
        for count in range(min(FOLDS, room), 0, -1):
            folds = self._folds([split.valid - timedelta(room - room * i // count) for i in range(count)])
            if all((fold.mixed_lists or 0) >= MIN_MIXED_LISTS for fold in folds.values()):
                return folds
        return {}

    def _usable(self, name: str, window: Window) -> Window:
        check = f"The log runs from {self.first} to {self.last}; check `split`, `folds` and `embargo`."
        if not window.rows:
            raise AssayError(f"The {name} window, from {window.start}, is empty. {check}")
        if not window.history_rows:
            raise AssayError(
                f"The training window is empty: {name} has no history before {window.history_end}. {check}"
            )
        if window.mixed_lists == 0:
            owner = "list" if self.spec.group else "user"
            raise AssayError(
                f"No {owner} in the {name} window, from {window.start}, has both labels, so no ranking "
                "is better than another. Check `label` in the spec, or widen the window."
            )
        return window


def between(start: date, end: date) -> str:
    return f"day >= {day_number(start)} AND day < {day_number(end)}"
