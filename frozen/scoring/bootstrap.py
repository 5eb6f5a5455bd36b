"""The paired bootstrap: one resample of users serves both sides and every window."""

import numpy as np

from frozen.contracts import Array
from frozen.records.comparison import Comparison
from frozen.scoring.measure import Measured, gains_of, information, paired, plain_gains
from frozen.scoring.metrics import DENOMINATORS, NUMERATORS, PerUser, ratios

RESAMPLES = 2000
MAX_UNITS = 4000
"""More users are dealt at random into so many buckets. That keeps a standard error to within 5%."""
Measurements = dict[str, Measured]


def compare(ours: Measurements, rivals: dict[str, Measurements]) -> dict[str, Comparison]:
    """Return our gain over each rival, on our windows. The generator is fixed, so the answer is too."""
    terms = _paired_terms(ours, rivals)
    weights = np.array([information(measured) for measured in ours.values()]) + 1e-12
    weights /= weights.sum()

    rng = np.random.default_rng(0)
    resampled = gains_of(_resample(terms, rng)).mean(axis=-1) @ weights
    noise = rng.standard_normal(RESAMPLES)
    observed = gains_of(terms.sum(axis=0))

    comparisons = {}
    for r, (name, rival) in enumerate(rivals.items()):
        seed_variance = weights**2 @ [ours[w].seed_variance + rival[w].seed_variance for w in ours]
        # One curve serves every window, so its errors add up before they are squared.
        curve_error = weights @ [ours[w].sensitivity - rival[w].sensitivity for w in ours]
        draws = resampled[:, r] + noise * np.sqrt(seed_variance + curve_error @ curve_error)
        gain = observed[r].mean(axis=-1) @ weights
        units = int(terms[:, r][..., NUMERATORS].round(9).any(axis=(1, 2)).sum())
        draws = _widen(draws, gain, _influence(terms[:, r], weights), units)
        by_window = dict(zip(ours, observed[r].mean(axis=-1), strict=True))
        plain = weights @ [plain_gains(ours[w], rival[w]) for w in ours]
        comparisons[name] = _summarise(by_window, weights, plain, draws, units)
    return comparisons


def interval(measured: PerUser) -> tuple[float, float]:
    """Return the 95% interval of one model's primary metric, over users."""
    totals = _resample(measured.sums.T, np.random.default_rng(0))
    low, high = np.quantile(ratios(totals.T).mean(axis=0), (0.025, 0.975))
    return float(low), float(high)


def _paired_terms(ours: Measurements, rivals: dict[str, Measurements]) -> Array:
    """Return the four paired sums, by user, rival and window. Zero for a user who is not in the window."""
    users = np.unique(np.concatenate([measured.users for measured in ours.values()]))
    terms = np.zeros((len(users), len(rivals), len(ours), 4))
    for w, (window, measured) in enumerate(ours.items()):
        present = np.searchsorted(users, measured.users)
        for r, rival in enumerate(rivals.values()):
            terms[present, r, w] = paired(measured, rival[window]).T
    return terms


def _influence(terms: Array, weights: Array) -> Array:
    """Return each user's share of the pooled gain's error."""
    totals = terms.sum(axis=0)
    errors = terms[..., NUMERATORS] - gains_of(totals) * terms[..., DENOMINATORS]
    return np.asarray((errors / np.maximum(totals[..., DENOMINATORS], 1)).mean(axis=-1) @ weights)


def _widen(draws: Array, gain: float, influence: Array, units: int) -> Array:
    """Return the draws widened for few units, or a few heavy ones, where their spread is only an estimate.

    Each draw is stretched as Student's t is against the normal, with Satterthwaite's degrees of freedom.
    """
    widest = max(1, 2 * np.abs(draws).max())  # a metric in money can gain more than 1
    if units == 0:
        return draws
    if units == 1 or not influence.any():
        return np.resize([-widest, widest], RESAMPLES)

    squares = influence**2
    unevenness = (squares**2).sum() / squares.sum() ** 2 - 1 / len(squares)
    freedom = np.clip(2 / max(unevenness, 1e-12), 1, units - 1)
    chance = np.random.default_rng(1).chisquare(freedom, RESAMPLES) / freedom
    return np.asarray(np.clip(gain + (draws - gain) * np.sqrt(units / (units - 1) / chance), -widest, widest))


def _summarise(
    windows: dict[str, float], weights: Array, plain: Array, draws: Array, units: int
) -> Comparison:
    """Return the comparison, from each window's gain, the plain gains and each resample's pooled gain."""
    by_window = np.array(list(windows.values()))
    gain = by_window @ weights
    gauc, ndcg = plain
    low, high = np.quantile(draws, (0.025, 0.975))
    disagreement = weights @ (by_window - gain) ** 2

    figures = {
        "gain": gain,
        "low": low,
        "high": high,
        "se": draws.std(),
        "p_gain": np.mean(draws > 0) + np.mean(draws == 0) / 2,
        "gauc": gauc,
        "ndcg": ndcg,
        "instability": np.sqrt(disagreement / max(len(windows) - 1, 1)),
    }
    rounded = {name: round(float(value), 6) for name, value in figures.items()}
    window_gains = dict(zip(windows, by_window.round(6).tolist(), strict=True))
    return Comparison(**rounded, windows=window_gains, units=units)


def _resample(terms: Array, rng: np.random.Generator) -> Array:
    """Return totals of `terms` over users drawn with replacement."""
    flat = terms.reshape(len(terms), -1)
    if len(flat) > MAX_UNITS:
        flat = np.add.reduceat(rng.permutation(flat), np.arange(MAX_UNITS) * len(flat) // MAX_UNITS)
    users = len(flat)
    counts = np.empty((20, users))  # a few resamples at a time, so that memory stays small

    totals = []
    for _ in range(RESAMPLES // len(counts)):
        for row in counts:
            drawn = rng.integers(users, size=users)
            row[:] = np.bincount(drawn, minlength=users)
        totals.append(counts @ flat)
    return np.concatenate(totals).reshape(RESAMPLES, *terms.shape[1:])
