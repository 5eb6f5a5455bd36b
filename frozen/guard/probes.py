"""A trial on a small sample, before any real training, that watches how the candidate behaves."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Array, Columns
from frozen.data.dataset import Dataset
from frozen.data.parquet import arrow, numpy
from frozen.guard import lookahead
from frozen.guard.jobs import open_job
from frozen.params import Runner
from frozen.refusal import Refused, Verdict
from frozen.runner.untrusted import scrub

SAMPLE_ROWS = 3000
FLIPPED_ROWS = 9


@dataclass(frozen=True)
class Trial:
    read: set[str]
    """The params that some block read."""
    warnings: list[str]


def trial(candidate: Candidate, data: Dataset, runner: Runner) -> Trial:
    history, rows = _sample(data)
    flipped, altered = _flip_labels(history)
    with open_job(candidate, data.schema, runner.model_copy(update={"seeds": 1}), data.manifest.rows) as job:
        fit = job.fit(history, inspect=True)
        prefixes = [job.score(fit.state, prefix) for prefix in lookahead.prefixes(rows, candidate)]
        scored = job.score(fit.state, rows, inspect=True)
        again = job.score(job.fit(history).state, rows)
        refit = job.fit(altered, train=False, inspect=True)
        job.run()

        prediction, trained, x = scored.prediction(), fit.features(), scored.features()
        limit = lookahead.tolerance(prediction.scores, numpy(rows["group"]))
        if np.abs(prediction.scores - again.prediction().scores).max() > limit:
            raise Refused(Verdict.INVALID, "two fits with one seed differ: draw all randomness from ctx.seed")
        lookahead.check(rows, prediction, [prefix.prediction() for prefix in prefixes])
        _check_user_level(fit.report().user_level, x, numpy(rows["user"]))
        warnings = _own_label(trained, refit.features(), flipped) + _left_out(trained, history)
        warnings += _coverage(trained, x)
        return Trial({*fit.report().read, *scored.report().read}, warnings)


def _sample(data: Dataset) -> tuple[pa.Table, pa.Table]:
    """Whole users, so that their sequences stay intact. Ids are hashes: the lowest are a fair draw."""
    history, rows = data.history("valid"), data.rows("valid")
    past, coming = numpy(history["user"]), numpy(rows["user"])
    enough = ((past, SAMPLE_ROWS), (coming, SAMPLE_ROWS // 6), (np.unique(coming), 30))
    last = max(np.sort(users)[:count][-1] for users, count in enough)
    history = history.take(arrow(np.flatnonzero(past <= last)))
    return history.slice(max(len(history) - 3 * SAMPLE_ROWS, 0)), rows.take(
        arrow(np.flatnonzero(coming <= last)[:SAMPLE_ROWS])
    )


def _flip_labels(history: pa.Table) -> tuple[Array, pa.Table]:
    """Flip a few late rows, of different users and items so that they hardly move one another."""
    late = np.arange(len(history))[::-1]
    for column in ("user", "item"):
        late = late[np.sort(np.unique(numpy(history[column])[late], return_index=True)[1])]
    label = numpy(history["label"]).copy()
    label[late[:FLIPPED_ROWS]] ^= 1
    at = history.schema.get_field_index("label")
    return late[:FLIPPED_ROWS], history.set_column(at, "label", arrow(label))


def _check_user_level(declared: list[str], x: Columns, user: Array) -> None:
    _, first, index = np.unique(user, return_index=True, return_inverse=True)
    for name in declared:
        if name not in x:
            raise Refused(Verdict.INVALID, f"user_level names {scrub(name, 40)!r}, which is not a feature")
        if (x[name] != x[name][first][index]).any():
            raise Refused(
                Verdict.LEAK, f"{scrub(name, 40)!r} is declared user-level but varies within a user's rows"
            )


def _own_label(before: Columns, after: Columns, flipped: Array) -> list[str]:
    moved = [
        name
        for name, values in before.items()
        if name in after and np.median(np.abs(after[name] - values)[flipped]) > 0.05 * values.std()
    ]
    return _warn(moved, "a training row's own label moves {}, which it cannot do at scoring time")


def _left_out(trained: Columns, history: pa.Table) -> list[str]:
    """A leave-one-out rate ignores its row's label, yet among one item's rows it depends on nothing else."""
    label, found = numpy(history["label"]), []
    for key in (numpy(history["item"]), numpy(history["user"])):
        order = np.lexsort((label, key))
        same_key, same_label = np.diff(key[order]) == 0, np.diff(label[order]) == 0
        for name, values in trained.items():
            steps = np.diff(values[order]) != 0
            if (same_key & ~same_label).sum() > 20 and np.array_equal(steps[same_key], ~same_label[same_key]):
                found.append(name)
    return _warn(found, "{} gives away a training row's label, as leave-one-out rates do; use other days")


def _coverage(trained: Columns, x: Columns) -> list[str]:
    shares = {
        name: sorted((np.mean(trained[name] != 0), np.mean(x[name] != 0))) for name in x if name in trained
    }
    lopsided = [name for name, (low, high) in shares.items() if low < 0.01 and high > 0.5]
    return _warn(lopsided, "coverage of {} differs sharply between history and the rows to score")


def _warn(names: list[str], template: str) -> list[str]:
    return [template.format(", ".join(scrub(name, 40) for name in names[:5]))] if names else []
