"""An axis: round ticks, and where a value falls between its ends."""

import math
from collections.abc import Iterable


class Scale:
    def __init__(self, values: Iterable[float], start: float, end: float, ticks: int = 6) -> None:
        """Covers `values` with a margin, and maps them onto `start` to `end`."""
        known = list(values) or [0.0]
        spread = max(known) - min(known) or 0.01
        self.low, self.high = min(known) - 0.06 * spread, max(known) + 0.06 * spread
        self.start, self.end = start, end
        rough = (self.high - self.low) / ticks
        power = 10.0 ** math.floor(math.log10(rough))
        self.step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough)

    def __call__(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The position and the label of each."""
        digits = max(0, -math.floor(math.log10(self.step)))
        multiples = range(math.ceil(self.low / self.step), math.floor(self.high / self.step) + 1)
        return [(self(n * self.step), f"{n * self.step:.{digits}f}" if n else "0") for n in multiples]
