"""Validation results on parts of the rows: where a model is weak, and where a change acted."""

from collections.abc import Iterator

import numpy as np

from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.manifest import LEAST_USERS
from frozen.data.dataset.parquet import numpy
from frozen.records.judgement import Slice
from frozen.scoring.measure import measure, paired, plain_gains, standard_error
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction

MIN_LISTS = 30


def by_slice(data: Dataset, ours: Prediction, control: Prediction) -> dict[str, Slice]:
    """Return each slice of validation that is a proper part of it, and has enough users and lists."""
    # A baseline is judged by the mean of its seeds' metrics, and a candidate by its combined scores.
    control_seeds = control.seeds if control.combined is None else control.scores[None]

    slices, users = {}, data.truth("valid").user
    for name, keep in _masks(data):
        if keep.all() or len(np.unique(users[keep])) < LEAST_USERS:
            continue
        lists = data.lists("valid", keep)
        if lists.mixed >= MIN_LISTS:
            slices[name] = _slice(lists, ours.scores[keep], Prediction(control_seeds[:, keep]), keep.mean())
    return slices


def _slice(lists: Lists, scores: Array, control: Prediction, share: float) -> Slice:
    ours, theirs = lists.evaluate(scores), measure(lists, control)
    gauc, ndcg = plain_gains(ours, theirs)
    figures = {
        "share": share,
        "primary": ours.primary,
        "se": standard_error(ours.sums),
        "oracle": lists.oracle().primary,
        "gain": ours.primary - theirs.primary,
        "gain_se": standard_error(paired(ours, theirs)),
        "gauc": gauc,
        "ndcg": ndcg,
    }
    return Slice(**{key: round(float(value), 5) for key, value in figures.items()})


def _masks(data: Dataset) -> Iterator[tuple[str, Array]]:
    """Yield each slice's name and rows. Categories go by rank, so that no value reaches a prompt."""
    rows, history = data.rows("valid"), data.history("valid", ["user", "item"])

    _, list_of_row, list_size = np.unique(numpy(rows["group"]), return_inverse=True, return_counts=True)
    yield from _halves("short lists", "long lists", list_size[list_of_row])

    for entity in ("user", "item"):
        warm = np.isin(numpy(rows[entity]), numpy(history[entity]))
        yield f"cold {entity}s", ~warm
        yield f"warm {entity}s", warm

    for name in data.schema.names("number", "context"):
        yield from _halves(f"{name} low", f"{name} high", numpy(rows[name]))

    for name in data.schema.names("category", "context"):
        column = numpy(rows[name])
        values, counts = np.unique(column, return_counts=True)
        commonest = values[np.argsort(-counts, kind="stable")][:2]
        for rank, value in enumerate(commonest, 1):
            yield f"{name} #{rank}", column == value


def _halves(low: str, high: str, values: Array) -> Iterator[tuple[str, Array]]:
    known = values[~np.isnan(values)]
    if len(known):
        median = np.median(known)
        yield low, values <= median
        yield high, values > median
