"""Running per-row history against history frozen at the cut-off."""

import numpy as np

from agent.present import markdown
from agent.present.report import svg
from agent.studies import ungated
from frozen.data.dataset import Dataset
from frozen.params import Runner
from frozen.scoring.measure import standard_error
from frozen.scoring.metrics import centre


def run(data: Dataset, runner: Runner, label: str) -> tuple[str, str]:
    rows, points = [], []
    for name, running in (("Frozen at the cut-off", False), ("Running (a leak)", True)):
        primary, variance = {}, 0.0
        for window in ("test", "valid"):
            prediction, features = ungated.score(ungated.user_history(running=running), window, data, runner)
            lists = data.lists(window)
            found = lists.evaluate(prediction.scores)
            primary[window], margin = found.primary, 1.96 * standard_error(found.sums)
            points.append(
                (f"{name}, {window}", found.primary, found.primary - margin, found.primary + margin)
            )
            # From each user's first row, so that a constant gives exactly zero.
            _, first, index = np.unique(lists.user, return_index=True, return_inverse=True)
            variance = float(np.var(centre(features["record"] - features["record"][first][index], index)))
        gap = primary["valid"] - primary["test"]
        rows.append(
            (name, f"{primary['valid']:.4f}", f"{primary['test']:.4f}", f"{gap:+.4f}", f"{variance:.2g}")
        )
    header = ("User history", "Validation", "Test", "Gap", "Variance of the user's rate within a user")
    plot = svg.intervals(f"What a running history does\n{label}", "Primary metric", points[::-1])
    return markdown.table(header, rows), plot
