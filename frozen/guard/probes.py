"""A trial on a small sample, before any real training, that watches how the candidate behaves."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Array, Columns
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.parquet import arrow, numpy
from frozen.data.dataset.samples import nth_lowest
from frozen.guard import lookahead
from frozen.guard.jobs import open_job
from frozen.guard.trust import trust_in
from frozen.params import Runner
from frozen.refusal import Refused, Verdict
from frozen.runner.untrusted import scrub
from frozen.scoring.prediction import Prediction

SAMPLE_ROWS = 3000
FLIPPED_ROWS = 9


@dataclass(frozen=True)
class TrialReport:
    read: set[str]
    """The params that some block read."""
    warnings: list[str]


def trial(candidate: Candidate, data: Dataset, runner: Runner, window: str = "valid") -> TrialReport:
    """Try the candidate on a sample, and return its report. Raise `Refused` if a probe rules it out."""
    history, rows = sample(data, window)
    one_seed = runner.model_copy(update={"seeds": 1})

    with open_job(candidate, data.schema, one_seed, data.manifest.rows) as job:
        fit = job.fit(history, inspect=True)
        if not trust_in(candidate).needs_probes:
            scored = job.score(fit.state, rows)
            job.run()
            return TrialReport({*fit.report().read, *scored.report().read}, [])

        flipped, altered = _flip_labels(history)
        probe = lookahead.Probe(rows, data.schema.together, candidate)
        prefixes = [job.score(fit.state, prefix) for prefix in probe.tables()]
        scored = job.score(fit.state, rows, inspect=True)
        second_fit = job.fit(history)
        scored_again = job.score(second_fit.state, rows)
        altered_fit = job.fit(altered, train=False, inspect=True)
        job.run()

        prediction = scored.prediction()
        trained = fit.features()
        x = scored.features()

        _check_repeatable(prediction, scored_again.prediction(), numpy(rows["group"]))
        probe.check(prediction, [prefix.prediction() for prefix in prefixes])
        _check_user_level(fit.report().user_level, x, numpy(rows["user"]))

        warnings = _own_label_warnings(trained, altered_fit.features(), flipped)
        warnings += _leave_one_out_warnings(trained, history)
        warnings += _coverage_warnings(trained, x)
        return TrialReport({*fit.report().read, *scored.report().read}, warnings)


def sample(data: Dataset, window: str) -> tuple[pa.Table, pa.Table]:
    """Return the history and the rows to score of some whole users, so that their sequences stay intact."""
    past = numpy(data.history(window, ["user"])["user"])
    coming = numpy(data.rows(window, ["user"])["user"])

    # Far enough for each of: rows of history, rows to score, and users to score.
    last_user = max(
        nth_lowest(past, SAMPLE_ROWS),
        nth_lowest(coming, SAMPLE_ROWS // 6),
        nth_lowest(np.unique(coming), 30),
    )
    some = data.of_users(last_user)
    history = some.history(window)
    return history.slice(max(len(history) - 3 * SAMPLE_ROWS, 0)), some.rows(window).slice(0, SAMPLE_ROWS)


def _flip_labels(history: pa.Table) -> tuple[Array, pa.Table]:
    """Flip a few late rows, of different users and items so that they hardly move one another.

    They share one day, since a rate from other days rightly moves with another day's flipped label.
    """
    day = numpy(history["day"])
    late = np.flatnonzero(day == day[-1])[::-1]
    for column in ("user", "item"):
        _, first_of_each = np.unique(numpy(history[column])[late], return_index=True)
        late = late[np.sort(first_of_each)]
    flipped = late[:FLIPPED_ROWS]

    label = numpy(history["label"]).copy()
    label[flipped] ^= 1
    at = history.schema.get_field_index("label")
    return flipped, history.set_column(at, "label", arrow(label))


def _check_repeatable(first: Prediction, second: Prediction, group: Array) -> None:
    limit = lookahead.tolerance(first.scores, group)
    if np.abs(first.scores - second.scores).max() > limit:
        raise Refused(Verdict.INVALID, "two fits with one seed differ: draw all randomness from ctx.seed")


def _check_user_level(declared: list[str], x: Columns, user: Array) -> None:
    _, first, index = np.unique(user, return_index=True, return_inverse=True)
    users_first_row = first[index]
    for name in declared:
        shown = scrub(name, 40)
        if name not in x:
            raise Refused(Verdict.INVALID, f"user_level names {shown!r}, which is not a feature")
        if (x[name] != x[name][users_first_row]).any():
            raise Refused(Verdict.LEAK, f"{shown!r} is declared user-level but varies within a user's rows")


def _own_label_warnings(before: Columns, after: Columns, flipped: Array) -> list[str]:
    moved = []
    for name, values in before.items():
        if name not in after:
            continue
        change = np.abs(after[name] - values)[flipped]
        if np.median(change) > 0.05 * values.std():
            moved.append(name)
    return _warn(moved, "a training row's own label moves {}, which it cannot do at scoring time")


def _leave_one_out_warnings(trained: Columns, history: pa.Table) -> list[str]:
    """Return a warning of features that, among one item's or user's rows, change only with the label."""
    label = numpy(history["label"])
    found = []
    for key in (numpy(history["item"]), numpy(history["user"])):
        order = np.lexsort((label, key))
        same_key = np.diff(key[order]) == 0
        label_changes = np.diff(label[order])[same_key] != 0
        if label_changes.sum() <= 20:
            continue  # so few could match by chance

        for name, values in trained.items():
            value_changes = np.diff(values[order])[same_key] != 0
            if np.array_equal(value_changes, label_changes):
                found.append(name)
    return _warn(found, "{} gives away a training row's label, as leave-one-out rates do; use other days")


def _coverage_warnings(trained: Columns, x: Columns) -> list[str]:
    lopsided = []
    for name in x:
        if name not in trained:
            continue
        low, high = sorted([np.mean(trained[name] != 0), np.mean(x[name] != 0)])
        if low < 0.01 and high > 0.5:
            lopsided.append(name)
    return _warn(lopsided, "coverage of {} differs sharply between history and the rows to score")


def _warn(names: list[str], template: str) -> list[str]:
    if not names:
        return []
    listed = ", ".join(scrub(name, 40) for name in names[:5])
    return [template.format(listed)]
