"""Latent taste: a logistic matrix factorisation, fitted by variational Bayes on top of another model.

An item's vector is the sum of its own and one for each of its columns' codes, so a rare item takes after its
kind. How far each column may move a vector is learnt from the log.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from frozen.contracts import Array, Columns, Marks
from frozen.kit.cutoff import Cutoff
from frozen.kit.discovery.residuals import Residuals
from frozen.kit.exposure import targets
from frozen.kit.linear import design
from frozen.kit.splits import as_slice, stretches, whole_users

RANK, MAX_COLUMNS = 8, 8
TRIAL_ROWS, FEWEST_ROWS_OF_A_USER = 150_000, 10
SWEEPS, WARM_SWEEPS, MANY_ROWS = 8, 3, 200_000
"""A fit on many rows that starts from the vectors of most of them has little left to do."""
LEAST_EVIDENCE, ROWS_FOR_EVIDENCE = 4, 1500
"""A trial needs that much evidence, and at least 1 for so many rows, or the gain would not repay the time."""
TRIALS = ((False, 0.6), (True, 1))
"""For each fit of the trial, whether it learns the variances, and the share of the evidence that it needs."""
START_VARIANCE = 0.15


class LatentTaste:
    """The dot product of a user's and an item's vector. `held_out` has history's, point-in-time."""

    def __init__(self, vectors: list[Columns], held_out: Array) -> None:
        self._vectors, self.held_out = vectors, held_out

    @classmethod
    def of(
        cls,
        x: Columns,
        of_items: Sequence[str],
        history: pd.DataFrame,
        offset: Array,
        rival: Array,
        outcome: Array | None,
    ) -> Self | None:
        """Return a fit, or None if a trial on some users adds nothing to `rival` on the last stretch.

        `of_items` names the codes in `x` that describe an item. A graded `outcome` says more of a taste
        than the label alone.
        """
        stretch, some = stretches(history), whole_users(history, TRIAL_ROWS)
        sides = [{"user": x["user"]}, {name: x[name] for name in ("item", *of_items[:MAX_COLUMNS])}]
        user = x["user"][:, 0]
        some &= np.bincount(user)[user] >= FEWEST_ROWS_OF_A_USER
        known, last = some & (stretch < stretch.max()), some & (stretch == stretch.max())
        # Most users are not in a sample of history, and would get no vector.
        if Marks.of(history).is_sample or not (known.any() and last.any()):
            return None

        trial = _Factorisation(sides, history, offset, some)
        unexplained = Residuals.of(history, rival, last)
        needed = max(LEAST_EVIDENCE, last.sum() / ROWS_FOR_EVIDENCE)
        for learns, share in TRIALS:
            trial.fit(known[some], learns)
            predicted = trial.dot(last[some])
            if unexplained.evidence_for(predicted) < share * needed:
                return None

        whole = _Factorisation(sides, history, offset, slice(None))
        if outcome is not None:
            whole.graded = _Graded.of(outcome, history["label"].to_numpy(), last, predicted)
            trial.graded = whole.graded.take(some)
        trial.fit(slice(None), learns=True)
        whole.users.variances, whole.items.variances = trial.users.variances, trial.items.variances

        # Each fit starts from the one before, and so never from a later outcome.
        held_out = np.zeros(len(history), np.float32)
        for known, own in Cutoff(stretch).splits():
            if known.any():
                whole.fit(as_slice(known))
                held_out[own] = whole.dot(own)
        whole.fit(slice(None))
        return cls([whole.users.tables(), whole.items.tables()], held_out)

    def __call__(self, x: Columns) -> Array:
        user, item = (sum(_mean(table, x[name]) for name, table in side.items()) for side in self._vectors)
        return np.asarray(np.sum(user * item, axis=1))


@dataclass(frozen=True)
class _Graded:
    """An outcome in standard deviations among the rows with the same label, and its slope on the taste."""

    values: Array
    slope: Array
    label: Array

    @classmethod
    def of(cls, outcome: Array, label: Array, held_out: Array, taste: Array) -> Self:
        by_label = pd.Series(outcome).groupby(label)
        values = (outcome - by_label.transform("mean")) / (by_label.transform("std").fillna(0) + 1e-6)
        slopes = np.zeros(2)
        for each in (0, 1):
            alike = label[held_out] == each
            centred = taste[alike] - taste[alike].sum() / max(alike.sum(), 1)
            slopes[each] = centred @ values.to_numpy()[held_out][alike] / (centred @ centred + 10)
        return cls(values.to_numpy(), slopes[label], label)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.values[rows], self.slope[rows], self.label[rows])

    def pull(self, taste: Array) -> Array:
        """Return each row's weight times the taste that its outcome suggests."""
        usual = np.bincount(self.label, taste) / np.bincount(self.label).clip(1)
        return np.asarray(self.slope * (self.values + self.slope * usual[self.label]))


class _Factorisation:
    def __init__(
        self, sides: list[Columns], history: pd.DataFrame, offset: Array, rows: Array | slice
    ) -> None:
        self.users, self.items = (
            _Side({name: codes[rows] for name, codes in side.items()}) for side in sides
        )
        self._label, self._counts = (each[rows] for each in targets(history))
        self._offset = offset[rows]
        self.graded: _Graded | None = None

    def dot(self, rows: Array | slice) -> Array:
        user, item = (side.mean.take(side.index[rows], axis=0) for side in (self.users, self.items))
        return np.asarray(np.einsum("ij,ij->i", user, item))

    def fit(self, rows: Array | slice, learns: bool = False) -> None:
        """Improve the two sides in turn on these rows, and with `learns` their variances too."""
        users, items = self.users, self.items
        user, item = users.index[rows], items.index[rows]
        taste, graded = np.zeros(len(user)), self.graded and self.graded.take(rows)
        table = sparse.coo_array((taste, (user, item)), (len(users.mean), len(items.mean)))
        # A level for each list would take up much of what its few rows say, so each user has one.
        residuals = Residuals(self._label[rows], user, np.zeros(0), self._offset[rows], self._counts[rows])
        items.add_noise()

        for _ in range(WARM_SWEEPS if len(user) > MANY_ROWS and users.mean.any() else SWEEPS):
            for side, other, matrix in ((users, items, table), (items, users, table.T)):
                before, taste = taste, self.dot(rows)
                residuals.move(taste - before)
                residuals.refresh()
                matrix.data = residuals.weight + (graded.slope**2 if graded else 0)
                squares, doubt = (matrix @ other.moments()).reshape(-1, 2, RANK, RANK).swapaxes(0, 1)
                matrix.data = (
                    residuals.error + residuals.weight * taste + (graded.pull(taste) if graded else 0)
                )
                informations = side.update(squares + doubt, matrix @ other.mean)
                if learns:
                    known, unknown = (np.einsum("ijj->", each) for each in (squares, doubt))
                    side.learn_variances(informations, known / (known + unknown + 1e-9))


class _Side:
    """The posterior of the users' or the items' vectors."""

    def __init__(self, fields: Columns) -> None:
        self._id, *columns = fields
        self._ids, first, self.index = np.unique(
            fields[self._id][:, 0], return_index=True, return_inverse=True
        )
        self._members = {name: design(fields[name][first], fields[name].max() + 1) for name in columns}
        self.variances = dict.fromkeys(fields, START_VARIANCE)
        self.mean = np.zeros((len(first), RANK), np.float32)
        self._covariance = np.zeros((len(first), RANK, RANK))
        self._vectors = {name: np.zeros((each.shape[1], RANK)) for name, each in self._members.items()}
        self._rng = np.random.default_rng(0)

    def tables(self) -> Columns:
        """Return each field's vectors by code."""
        own = np.zeros((self._ids.max() + 1, RANK))
        own[self._ids] = self._vectors[self._id]
        return {name: each.astype(np.float32) for name, each in (self._vectors | {self._id: own}).items()}

    def add_noise(self) -> None:
        """A dimension that is zero on both sides would stay so."""
        self.mean += 0.1 * self._rng.normal(size=self.mean.shape)

    def moments(self) -> Array:
        """Return each mean's outer product with itself, and its covariance, in one row."""
        both = np.stack([self.mean[:, :, None] * self.mean[:, None], self._covariance], axis=1)
        return both.reshape(len(both), -1)

    def update(self, information: Array, pull: Array) -> Columns:
        """Take each id's likelihood, and return the information that each field's codes have in it."""
        information[self._ids == 0], pull[self._ids == 0] = 0, 0  # a missing id is no one's
        own = _posterior_covariance(information, self.variances[self._id])

        # What is left for the side columns, once each id's own vector has been integrated out.
        kept = own / self.variances[self._id]
        left, left_pull = kept @ information, _times(kept, pull)
        prior = sum((each @ self._vectors[name] for name, each in self._members.items()), np.zeros_like(pull))
        found, self._covariance = {self._id: information}, own.copy()
        for name, members in self._members.items():
            found[name] = (members.T @ left.reshape(len(left), -1)).reshape(-1, RANK, RANK)
            covariance = _posterior_covariance(found[name], self.variances[name])
            gradient = members.T @ (left_pull - _times(left, prior))
            step = _times(covariance, gradient - self._vectors[name] / self.variances[name])
            self._vectors[name] += step
            prior += members @ step
            self._covariance += (members.power(2) @ covariance.reshape(len(step), -1)).reshape(own.shape)

        self._vectors[self._id] = _times(own, pull - _times(information, prior))
        self.mean = (prior + self._vectors[self._id]).astype(np.float32)
        return found

    def learn_variances(self, informations: Columns, real_share: float) -> None:
        """Take MacKay's step: the squared weights, over the number of them that the data determine.

        Variational Bayes counts the other side's uncertainty as information. With it, every variance but
        the coarsest column's would collapse, so only the `real_share` counts here.
        """
        for name, information in informations.items():
            variance, vectors = self.variances[name], self._vectors[name]
            covariance = _posterior_covariance(real_share * information, variance)
            determined = vectors.size - np.einsum("ijj->", covariance) / variance
            change = np.square(vectors).sum() / (determined + 1e-9) / variance
            self.variances[name] = float(np.clip(variance * np.clip(change, 0.7, 1.4), 1e-4, 2))


def _posterior_covariance(information: Array, variance: float) -> Array:
    return np.linalg.inv(information + np.eye(RANK) / variance)


def _times(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("ijk,ik->ij", matrices, vectors))


def _mean(vectors: Array, codes: Array) -> Array:
    """Return the mean vector of each row's codes. Code 0 has none, nor has one that the fit never saw."""
    codes = codes * (codes < len(vectors))
    return np.asarray(
        vectors.take(codes, axis=0).sum(axis=1) / np.count_nonzero(codes, axis=1).clip(1)[:, None]
    )
