"""The figures that give every other figure its scale."""

from pydantic import BaseModel

FILE = "yardsticks.json"


class Yardsticks(BaseModel):
    valid: dict[str, dict[str, float]]
    """Validation metrics of `fm` (the mean over its seeds), `popularity`, `random`, `oracle`."""
    fm_seeds: list[float]
    seed_sd: float
    paired_se: float
    """Between the FM and popularity on validation: the noise in comparing two unlike models."""
    detectable_gain: float
    """The gain that the judge confirms four times in five, pooled over validation and the folds."""
    matches_published: bool | None
