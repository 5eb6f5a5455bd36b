"""What to do with a result. This is the one place that decides it.

The record also calls it, for runs that were stored with no decision, so it imports nothing heavy.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

from pydantic import BaseModel

RIVALS = {
    "incumbent": "your incumbent model",
    "previous": "the earlier run's model",
    "trees": "plain LightGBM",
    "fm_mean": "the baseline FM",
    "popularity": "ranking by popularity",
}
"""What a user would otherwise have."""


class Decision(BaseModel):
    advice: Literal["test", "hold", "check", "unknown"]
    """Worth an online test; no clear gain, or a harmed guardrail; a doubt could void the gain; not scored."""
    reasons: list[str]
    """Whole sentences."""


class Interval(Protocol):
    low: float
    high: float


class Result(Protocol):
    """final.json, as the judge computes it or as a run stored it."""

    look: int | None
    previous: str | None
    suspects: list[str]
    withheld: str

    @property
    def gains(self) -> Mapping[str, Interval]: ...
    @property
    def lift(self) -> Mapping[str, Interval]: ...
    @property
    def guardrails(self) -> Mapping[str, Interval]: ...


class Guardrail(Protocol):
    @property
    def direction(self) -> str: ...


class Ranking(Protocol):
    @property
    def guardrails(self) -> Mapping[str, Guardrail]: ...


def decide(result: Result, ranking: Ranking | None) -> Decision:
    """Return the first advice that has a reason."""
    if result.look is None:
        return Decision(advice="unknown", reasons=["This model has not been scored on the test window."])
    if result.suspects:
        return Decision(advice="check", reasons=[_suspected(result.suspects)])

    against = _harms(result, ranking) + _shortfalls(result)
    if against:
        return Decision(advice="hold", reasons=against)
    doubts = _doubts(result)
    if doubts:
        return Decision(advice="check", reasons=doubts)

    reasons = ["The gain held on days that the search never saw, so this model is worth an online test."]
    if result.look > 1:
        reasons = ["This model is worth an online test, though a further look may overstate its gain."]
    return Decision(advice="test", reasons=reasons)


def harmed(changes: Mapping[str, Interval], ranking: Ranking | None) -> list[str]:
    """Return the guardrails whose whole interval lies on the wrong side."""
    rails = ranking.guardrails if ranking else {}
    return [
        name
        for name, change in changes.items()
        if (change.high < 0 if rails[name].direction == "up" else change.low > 0)
    ]


def _suspected(suspects: Sequence[str]) -> str:
    names = " and ".join(map(repr, suspects))
    return f"Do not ship this model until you have checked that {names} cannot hold an outcome."


def _harms(result: Result, ranking: Ranking | None) -> list[str]:
    return [
        f"This model clearly harms a guardrail, {name!r}. Weigh that against its gain before you ship it."
        for name in harmed(result.guardrails, ranking)
    ]


def _shortfalls(result: Result) -> list[str]:
    """Return why the model is not clearly better than every rival."""
    leads = [(rival, gain) for rival, gain in result.gains.items() if rival in RIVALS]
    leads += result.lift.items()
    better = [RIVALS[rival] for rival, lead in leads if lead.high < 0]
    if better:
        return [f"Do not ship this model: {better[0]} is better."]
    level = dict.fromkeys(RIVALS[rival] for rival, lead in leads if lead.low <= 0)
    return [f"The test does not show that this model is better than {' or '.join(level)}."] if level else []


def _doubts(result: Result) -> list[str]:
    """Return the comparisons that the advice needs and lacks."""
    doubts = [result.withheld] if result.withheld else []
    if result.previous and "previous" not in result.gains:
        doubts.append(f"This model could not be compared with that of {result.previous}. A notice says why.")
    return doubts
