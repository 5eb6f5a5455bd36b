"""The inner loops, each beside its plain implementation."""

from collections.abc import Iterator

import numpy as np

from benchmarks import plain
from benchmarks.meter import Row, fastest
from frozen.baselines import fm
from frozen.contracts import Array
from frozen.scoring.bootstrap import compare
from frozen.scoring.measure import measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction


def metrics() -> Iterator[Row]:
    """Measure the speed of both metrics against plain Python, with and without grouping the rows."""
    user, label, scores = _window(np.random.default_rng(0), 170_000, 23_875)
    columns = (user.tolist(), label.tolist(), scores.tolist())
    lists = Lists(user, label, ties="row_order")
    assert abs(plain.primary(*columns) - lists.evaluate(scores).primary) < 1e-12

    slow = fastest(lambda: plain.primary(*columns), 5).seconds
    cases = (
        ("already grouped", lambda: lists.evaluate(scores), 40),
        ("with grouping", lambda: Lists(user, label, ties="row_order").evaluate(scores), 13),
    )
    for how, work, target in cases:
        cost = fastest(work, 30)
        figures = f"{slow / cost.seconds:.0f}x: {1e3 * cost.seconds:.1f} ms against {1e3 * slow:.0f} ms"
        yield f"Metrics on 170,000 rows, {how}", f"{figures}, {cost.gigabytes:.2f} GB", f"{target}x"


def bootstrap() -> Iterator[Row]:
    """Measure one comparison over four windows."""
    rng = np.random.default_rng(0)
    ours, theirs = {}, {}
    for window in "1234":
        user, label, scores = _window(rng, 170_000, 25_000)
        lists = Lists(user, label)
        ours[window] = measure(lists, Prediction(scores[None]))
        theirs[window] = measure(lists, Prediction(-scores[None]))

    users = np.unique(np.concatenate([measured.users for measured in ours.values()]))
    assert 24_000 < len(users) <= 25_000

    cost = fastest(lambda: compare(ours, {"control": theirs}), 3)
    figures = f"{cost.seconds:.2f} s, {cost.gigabytes:.2f} GB"
    yield "Bootstrap: 2,000 resamples, 25,000 users, four windows", figures, "1 s"


def official_fm() -> Iterator[Row]:
    """Measure the speed of one epoch against the plain FM."""
    rng = np.random.default_rng(0)
    rows = 1_141_112
    sizes = np.array([26_210, 7_583, 6_510, 15, 10])
    offsets = sizes.cumsum() - sizes
    slots = ((rng.random((rows, 5)) ** 2 * sizes).astype(int) + offsets).astype(np.int32)
    label = (rng.random(rows) < 0.2 + 0.3 * (slots[:, 1] % 2)).astype(np.float32)

    our_epochs = fm.epochs(slots, label, int(sizes.sum()), seed=0)
    plain_epochs = plain.fm_epochs(slots, label, int(sizes.sum()), seed=0)
    fast = fastest(lambda: next(our_epochs), 3)
    slow = fastest(lambda: next(plain_epochs), 3)

    our_scores = next(our_epochs).score(slots[:9999])
    plain_scores = next(plain_epochs)(slots[:9999])
    assert np.abs(our_scores - plain_scores).max() < 1e-3

    figures = f"{slow.seconds / fast.seconds:.1f}x: {fast.seconds:.2f} s against {slow.seconds:.2f} s"
    yield "Official FM, an epoch at Pure's size on one thread", f"{figures}, {fast.gigabytes:.2f} GB", "4x"


def _window(rng: np.random.Generator, rows: int, users: int) -> tuple[Array, Array, Array]:
    """Return each simulated row's user, label and score."""
    activity = rng.lognormal(0, 0.9, users)
    user = rng.choice(users, rows, p=activity / activity.sum())
    scores = rng.normal(size=users)[user] + rng.normal(size=rows)
    label = (rng.logistic(size=rows) < scores - 1).astype(np.int8)
    hashed = np.random.default_rng(1).integers(2**53, size=users)[user]  # the same people in every window
    return hashed, label, scores
