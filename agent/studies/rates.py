"""How often something happened, with its binomial interval."""

from typing import NamedTuple

from scipy.stats import binomtest


class Rate(NamedTuple):
    share: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.share:.1%} ({self.low:.1%} to {self.high:.1%})"


def rate(answers: list[bool]) -> Rate:
    low, high = binomtest(sum(answers), len(answers)).proportion_ci()
    return Rate(sum(answers) / len(answers), low, high)
