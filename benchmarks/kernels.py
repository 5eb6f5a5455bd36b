"""The inner loops, each beside its plain plain."""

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
    user, label, scores = _window(np.random.default_rng(0), 170_000, 23_875)
    columns, lists = (user.tolist(), label.tolist(), scores.tolist()), Lists(user, label, ties="row_order")
    assert abs(plain.primary(*columns) - lists.evaluate(scores).primary) < 1e-12
    slow = fastest(lambda: plain.primary(*columns), 5).seconds
    for how, work, target in (
        ("already grouped", lambda: lists.evaluate(scores), 40),
        ("with grouping", lambda: Lists(user, label, ties="row_order").evaluate(scores), 13),
    ):
        cost = fastest(work, 30)
        figures = f"{slow / cost.seconds:.0f}x: {1e3 * cost.seconds:.1f} ms against {1e3 * slow:.0f} ms"
        yield f"Metrics on 170,000 rows, {how}", f"{figures}, {cost.gigabytes:.2f} GB", f"{target}x"


def bootstrap() -> Iterator[Row]:
    rng, ours, theirs = np.random.default_rng(0), {}, {}
    for window in "1234":
        user, label, scores = _window(rng, 170_000, 25_000)
        ours[window], theirs[window] = (
            measure(Lists(user, label), Prediction(s[None])) for s in (scores, -scores)
        )
    assert 24_000 < len(np.unique(np.concatenate([window.users for window in ours.values()]))) <= 25_000
    cost = fastest(lambda: compare(ours, {"control": theirs}), 3)
    yield (
        "Bootstrap: 2,000 resamples, 25,000 users, four windows",
        f"{cost.seconds:.2f} s, {cost.gigabytes:.2f} GB",
        "1 s",
    )


def official_fm() -> Iterator[Row]:
    rng, rows, sizes = np.random.default_rng(0), 1_141_112, np.array([26_210, 7_583, 6_510, 15, 10])
    slots = ((rng.random((rows, 5)) ** 2 * sizes).astype(int) + sizes.cumsum() - sizes).astype(np.int32)
    given = slots, (rng.random(rows) < 0.2 + 0.3 * (slots[:, 1] % 2)).astype(np.float32), int(sizes.sum()), 0
    quick, slowly = fm.epochs(*given), plain.fm_epochs(*given)
    fast, slow = fastest(lambda: next(quick), 3), fastest(lambda: next(slowly), 3)
    assert np.abs(next(quick).score(slots[:9999]) - next(slowly)(slots[:9999])).max() < 1e-3
    figures = f"{slow.seconds / fast.seconds:.1f}x: {fast.seconds:.2f} s against {slow.seconds:.2f} s"
    yield "Official FM, an epoch at Pure's size on one thread", f"{figures}, {fast.gigabytes:.2f} GB", "4x"


def _window(rng: np.random.Generator, rows: int, users: int) -> tuple[Array, Array, Array]:
    activity = rng.lognormal(0, 0.9, users)
    user = rng.choice(users, rows, p=activity / activity.sum())
    scores = rng.normal(size=users)[user] + rng.normal(size=rows)
    hashed = np.random.default_rng(1).integers(2**53, size=users)[user]  # the same people in every window
    return hashed, (rng.logistic(size=rows) < scores - 1).astype(np.int8), scores
