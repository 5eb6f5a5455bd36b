"""The workspace's log of retests.

A retest reads the labels of rows that the next run will be tested on. It uses up no look, or a weekly job
would never be scored, so every later result on those rows discloses it instead.
"""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from frozen import journal
from frozen.data.dataset.dataset import Dataset
from frozen.judge.looks import seen_rows

RETESTS = Path("runs/retests.jsonl")


class LoggedRetest(seen_rows.Scoring):
    run: str


def register(home: Path, data: Dataset, run: str) -> list[str]:
    """Record a retest before it is scored, and return the notices on it and on those before it."""
    with journal.locked(home, RETESTS):
        earlier = notices(home, data, datetime.now(UTC))
        seen_rows.remember_rows(home, data)
        retest = LoggedRetest(
            test=data.manifest.test_key,
            period=seen_rows.ScoredWindow.of(data.manifest),
            when=datetime.now(UTC),
            run=run,
        )
        journal.append(home, RETESTS, retest.model_dump_json())
    return [f"This retest is recorded in {RETESTS}, and later results on these rows disclose it.", *earlier]


def notices(home: Path, data: Dataset, before: datetime) -> list[str]:
    """Return a notice if retests before that moment scored any of this test window's rows."""
    earlier = [retest for retest in seen_rows.read_log(home, RETESTS, LoggedRetest) if retest.when < before]
    scored = {test: rows["test"] for test, (rows, _) in seen_rows.compare(home, data, earlier).items()}
    runs = [retest.run for retest in earlier if scored[retest.test].any()]
    if not runs:
        return []

    share = np.any(list(scored.values()), axis=0).mean()
    count = "An earlier retest" if len(runs) == 1 else f"{len(runs)} earlier retests"
    return [
        f"{count}, of {', '.join(dict.fromkeys(runs))}, scored {share:.1%} of these rows. "
        "If what you saw there shaped this model or the choice of it, its gain is optimistic."
    ]
