"""Values so far beyond the rest that they must be sentinels or slips, and would swamp any mean."""

import numpy as np

from frozen.contracts import Array

FACTOR = 100


def outlier_limit(values: Array) -> float:
    """Return the magnitude that marks an outlier: FACTOR times the 99th percentile of those not zero."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return FACTOR * float(np.quantile(sizes, 0.99, method="lower")) if len(sizes) > 1 else np.inf
