"""The memory budget: how many rows a model may train on, and how much room a job needs.

Sizes are estimates from counts of rows and columns, so the same budget gives the same numbers anywhere.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from frozen.errors import AssayError
from frozen.params import Runner
from frozen.records.manifest import Manifest

GIGABYTE = 10**9
JOBS_SHARE = 0.5
"""The rest is for the stages, the baselines and the error of these estimates."""
JOB_BYTES = 250_000_000
ROW_BYTES, COLUMN_BYTES, COMPONENT_BYTES = 450, 12, 8
"""For a row that a model trains on: at least, for each column, and for each number of a vector."""
COUNTED_ROW_BYTES = 150
"""For a row that only formulas see, or that is only scored."""
FEWEST_ROWS = 20_000
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def machine_gigabytes() -> float:
    """Return this machine's memory, or its container's, to a tenth of a gigabyte."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # the file says "max" if there is no limit
        total = min(total, int(CONTAINER_LIMIT.read_text("ascii")))
    return math.floor(10 * total / GIGABYTE) / 10


@dataclass(frozen=True)
class MemoryBudget:
    gigabytes: float
    row_bytes: int

    @classmethod
    def of(cls, runner: Runner, manifest: Manifest) -> Self:
        """Return the budget for this log, or raise if the log cannot fit in it."""
        columns, components = len(manifest.columns) + len(manifest.outcomes), manifest.vector_lengths.values()
        row_bytes = ROW_BYTES + COLUMN_BYTES * columns + COMPONENT_BYTES * sum(components)
        budget = cls(runner.memory_budget_gb or machine_gigabytes(), row_bytes)

        least = JOB_BYTES + COUNTED_ROW_BYTES * manifest.rows + row_bytes * min(manifest.rows, FEWEST_ROWS)
        if least > budget._for_jobs:
            needed = math.ceil(10 * least / JOBS_SHARE / GIGABYTE) / 10
            source = "" if runner.memory_budget_gb else ", which is all that this machine has"
            raise AssayError(
                f"a log of {manifest.rows:,} rows needs a runner.memory_budget_gb of at least {needed:g}, "
                f"and it is {budget.gigabytes:g}{source}. Raise it in params.yaml on a machine that has so "
                "much, or give Assay fewer users or days"
            )
        return budget

    @property
    def here(self) -> float:
        """The bytes that all jobs may take together, on this machine."""
        return JOBS_SHARE * GIGABYTE * min(self.gigabytes, machine_gigabytes())

    def training_rows(self, history_rows: int) -> int:
        """Return how many of a history's rows a model may train on."""
        room = self._for_jobs - JOB_BYTES
        if history_rows * self.row_bytes <= room:
            return history_rows
        fitting = int((room - COUNTED_ROW_BYTES * history_rows) / self.row_bytes)
        return min(max(fitting, FEWEST_ROWS), history_rows)

    def job_bytes(self, history_rows: int) -> float:
        return min(JOB_BYTES + history_rows * self.row_bytes, self._for_jobs)

    def warnings(self, history_rows: int) -> list[str]:
        rows = self.training_rows(history_rows)
        if rows == history_rows:
            return []
        return [
            f"to fit a runner.memory_budget_gb of {self.gigabytes:g}, it trains on a sample of whole users: "
            f"{rows:,} of history's {history_rows:,} rows. Its formulas see every row"
        ]

    @property
    def _for_jobs(self) -> float:
        return JOBS_SHARE * GIGABYTE * self.gigabytes
