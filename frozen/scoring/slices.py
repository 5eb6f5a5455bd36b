"""Validation results on parts of the rows: where a model is weak, and where a change acted."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from frozen.contracts import Array
from frozen.data.frozen import Frozen
from frozen.data.store import numpy
from frozen.outcome import Prediction
from frozen.scoring.measure import lists_of, measure, paired, standard_error

MIN_LISTS = 30


class Slice(BaseModel):
    share: float
    primary: float
    se: float
    oracle: float
    gain: float
    gain_se: float
    gauc: float
    ndcg: float
    """The last four are gains over the control."""


def by_slice(data: Frozen, ours: Prediction, control: Prediction) -> dict[str, Slice]:
    slices = {}
    for name, keep in _masks(data):
        if keep.all() or not keep.any() or (lists := lists_of(data, "valid", keep)).mixed < MIN_LISTS:
            continue
        seeds = control.seeds if control.combined is None else control.scores[None]
        mine, theirs = lists.evaluate(ours.scores[keep]), measure(lists, Prediction(seeds[:, keep]))
        gauc, ndcg, gain = np.subtract([*mine.summary().values()], [*theirs.summary().values()])
        figures = {"share": keep.mean(), "primary": mine.primary, "se": standard_error(mine.sums)}
        figures |= {"oracle": lists.evaluate(lists.label).primary, "gain": gain, "gauc": gauc, "ndcg": ndcg}
        figures["gain_se"] = standard_error(paired(mine, theirs))
        slices[name] = Slice(**{key: round(float(value), 5) for key, value in figures.items()})
    return slices


def _masks(data: Frozen) -> Iterator[tuple[str, Array]]:
    """Categories are named by how common they are, so that no value from the log reaches a prompt."""
    rows, history = data.rows("valid"), data.history("valid", ["user", "item"])
    _, index, size = np.unique(numpy(rows["group"]), return_inverse=True, return_counts=True)
    yield from _halves("short lists", "long lists", size[index])
    for entity in ("user", "item"):
        warm = np.isin(numpy(rows[entity]), numpy(history[entity]))
        yield from ((f"cold {entity}s", ~warm), (f"warm {entity}s", warm))
    for name in data.schema.names("number", "context"):
        yield from _halves(f"{name} low", f"{name} high", numpy(rows[name]))
    for name in data.schema.names("category", "context"):
        values, counts = np.unique(column := numpy(rows[name]), return_counts=True)
        for rank, value in enumerate(values[np.argsort(-counts, kind="stable")][:2], 1):
            yield f"{name} #{rank}", column == value


def _halves(low: str, high: str, values: Array) -> Iterator[tuple[str, Array]]:
    if len(known := values[~np.isnan(values)]):
        yield from ((low, values <= np.median(known)), (high, values > np.median(known)))
