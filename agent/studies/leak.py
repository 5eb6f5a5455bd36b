"""Running per-row history against history that stops at the cut-off."""

import numpy as np

from agent.present import markdown
from agent.studies import plots, ungated
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.params import Runner
from frozen.scoring.measure import standard_error
from frozen.scoring.metrics import centre


def run(data: Dataset, runner: Runner, label: str) -> tuple[str, str]:
    """Return the study's table in Markdown, and its plot in SVG."""
    rows = []
    points = []
    for name, running in (("Frozen at the cut-off", False), ("Running (a leak)", True)):
        candidate = ungated.user_history(running=running)
        primary = {}
        variance = {}
        for window in ("test", "valid"):
            prediction, features = ungated.score(candidate, window, data, runner)
            lists = data.lists(window)
            found = lists.evaluate(prediction.scores)
            primary[window] = found.primary
            variance[window] = _variance_within_users(features["record"], lists.user)

            margin = 1.96 * standard_error(found.sums)
            low, high = found.primary - margin, found.primary + margin
            points.append((f"{name}, {window}", found.primary, low, high))

        valid, test = primary["valid"], primary["test"]
        rows.append((name, f"{valid:.4f}", f"{test:.4f}", f"{valid - test:+.4f}", f"{variance['valid']:.2g}"))

    header = ("User history", "Validation", "Test", "Gap", "Variance of the user's rate within a user")
    plot = plots.intervals(f"What a running history does\n{label}", "Primary metric", points[::-1])
    return markdown.table(header, rows), plot


def _variance_within_users(values: Array, user: Array) -> float:
    _, first, index = np.unique(user, return_index=True, return_inverse=True)
    # From each user's first row, so that a constant gives exactly zero.
    moved = values - values[first][index]
    return float(np.var(centre(moved, index)))
