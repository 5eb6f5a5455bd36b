"""A heat on a fixed sample of users, after which a candidate that is far behind gets no more rows."""

from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.parquet import numpy
from frozen.data.dataset.samples import nth_lowest
from frozen.params import Runner
from frozen.refusal import Refused, Verdict
from frozen.scoring.measure import measure, noise
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue

MOST_ROWS, LARGEST_SHARE = 100_000, 0.25
FEWEST_USERS = 30
ERRORS = 2.5
MARGIN = 0.015
"""A share of the leader's score. More rows, or a place in the portfolio, may make up for so much."""


def race(candidate: Candidate, leader: Candidate, data: Dataset, runner: Runner) -> None:
    """Raise `Refused` if the candidate is surely far behind. Both get one seed and the same users."""
    users = numpy(data.history("valid", ["user"])["user"])
    sample = data.of_users(nth_lowest(users, min(int(LARGEST_SHARE * len(users)) + 1, MOST_ROWS)))
    coming = set(numpy(sample.rows("valid", ["user"])["user"]).tolist())
    if len(coming) < FEWEST_USERS:
        return

    requests = [
        FitRequest(each, "valid", with_random_rows=False, is_probed=False) for each in (candidate, leader)
    ]
    ours, theirs = Queue(sample, runner.model_copy(update={"seeds": 1})).try_fit(requests)
    if isinstance(ours, Refused) or isinstance(theirs, Refused):
        return  # the full fit will say what is wrong

    lists = sample.lists("valid")
    behind, ahead = (measure(lists, fit.predictions["valid"]) for fit in (ours, theirs))
    gap = ahead.primary - behind.primary
    if gap > MARGIN * abs(ahead.primary) + ERRORS * noise(behind, ahead):
        reason = f"on a sample of {len(coming):,} users it is {gap:.4f} behind {leader.hash}"
        raise Refused(Verdict.DROPPED, reason)
