"""The official FM on a dataset's windows, with a job for each window and seed."""

from collections.abc import Sequence
from concurrent.futures import Future
from itertools import islice

import numpy as np

from frozen.baselines import fm
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction, Predictions
from frozen.training.queue import Queue

SEEDS, SEEDS_ON_A_FOLD = range(5), range(2)
"""The benchmark's figures are for validation and test. On a fold, two seeds give a level and its noise."""
Scores = dict[str, Array]
"""One seed's, by eval set."""


def official_fm(queue: Queue, windows: Sequence[str], fields: list[str] | None = None) -> Predictions:
    """Return scores by eval set. With validation come the test scores, from the epochs chosen on it."""
    data = queue.data
    fields = fields or data.manifest.baseline_fields
    jobs = {window: _submit(queue, window, fields) for window in windows}

    predictions: Predictions = {}
    for window, futures in jobs.items():
        scores, epochs = zip(*(future.result() for future in futures), strict=True)
        predictions |= _stacked(scores)
        if window == "valid" and data.manifest.refit:
            encoded = _Encoded(data, "test", fields, data.eval_sets("test"))
            refits = [queue.submit(encoded.refit, seed, epochs[seed]) for seed in SEEDS]
            predictions |= _stacked([future.result() for future in refits])
    return predictions


class _Encoded:
    """A window's history and the rows to score, as the FM's slots."""

    def __init__(self, data: Dataset, window: str, fields: list[str], eval_sets: list[str]) -> None:
        history = data.history(window, [*fields, "label", "row_id"]).sort_by("row_id")
        encode = fm.Encoder(history, fields)
        self._window, self._size = window, encode.size
        self._slots, self._label = encode(history), history["label"].to_numpy().astype(np.float32)
        self._rows = {eval_set: encode(data.rows(eval_set, fields)) for eval_set in eval_sets}

    def fit(self, seed: int, lists: Lists) -> tuple[Scores, int]:
        """Return the scores of the epoch that ranks the window's lists best, and that epoch."""

        def primary(model: fm.FM) -> float:
            return lists.evaluate(model.score(self._rows[self._window])).primary

        model, epoch = fm.fit(self._slots, self._label, self._size, seed, primary)
        return self._score(model), epoch

    def refit(self, seed: int, epochs: int) -> Scores:
        after_each_epoch = fm.epochs(self._slots, self._label, self._size, seed)
        return self._score(next(islice(after_each_epoch, epochs - 1, None)))

    def _score(self, model: fm.FM) -> Scores:
        return {eval_set: model.score(slots) for eval_set, slots in self._rows.items()}


def _submit(queue: Queue, window: str, fields: list[str]) -> list[Future[tuple[Scores, int]]]:
    data, eval_sets = queue.data, queue.data.eval_sets(window)
    if window == "valid" and not data.manifest.refit:
        eval_sets += data.eval_sets("test")
    encoded, lists = _Encoded(data, window, fields, eval_sets), data.plain_lists(window)
    return [
        queue.submit(encoded.fit, seed, lists) for seed in (SEEDS if window == "valid" else SEEDS_ON_A_FOLD)
    ]


def _stacked(by_seed: Sequence[Scores]) -> Predictions:
    return {eval_set: Prediction(np.stack([each[eval_set] for each in by_seed])) for eval_set in by_seed[0]}
