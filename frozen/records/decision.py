"""What to do with a result. This is the one place that decides it."""

from collections.abc import Mapping, Sequence

from frozen.records.comparison import Comparison, Lift
from frozen.records.final import Decision, Final
from frozen.records.manifest import Manifest
from frozen.records.ranking import Ranking

RIVALS = {
    "incumbent": "your incumbent model",
    "previous": "the earlier run's model",
    "trees": "plain LightGBM",
    "fm_mean": "the baseline FM",
    "popularity": "ranking by popularity",
}
"""What a user would otherwise have."""


def decide(result: Final, ranking: Ranking | None) -> Decision:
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


def decision_of(final: Final, manifest: Manifest) -> Decision:
    """Return the stored decision or, for a result from before Assay 0.3.0, the one that it would get."""
    if final.decision:
        return final.decision
    return decide(final.model_copy(update={"suspects": suspects_of(final, manifest)}), manifest.ranking)


def suspects_of(final: Final | None, manifest: Manifest) -> list[str]:
    """Return the headers of the suspect columns and clock, whether the audit or the judge found them."""
    audited = [manifest.header(name) for name in manifest.suspects]
    judged = [*final.suspects, *final.without] if final else []
    return list(dict.fromkeys(judged + audited))


def harmed(changes: Mapping[str, Lift], ranking: Ranking | None) -> list[str]:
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


def _harms(result: Final, ranking: Ranking | None) -> list[str]:
    return [
        f"This model clearly harms a guardrail, {name!r}. Weigh that against its gain before you ship it."
        for name in harmed(result.guardrails, ranking)
    ]


def _shortfalls(result: Final) -> list[str]:
    """Return why the model is not clearly better than every rival."""
    leads: list[tuple[str, Comparison | Lift]] = [
        (rival, gain) for rival, gain in result.gains.items() if rival in RIVALS
    ]
    leads += result.lift.items()
    better = [RIVALS[rival] for rival, lead in leads if lead.high < 0]
    if better:
        return [f"Do not ship this model: {better[0]} is better."]
    level = dict.fromkeys(RIVALS[rival] for rival, lead in leads if lead.low <= 0)
    return [f"The test does not show that this model is better than {' or '.join(level)}."] if level else []


def _doubts(result: Final) -> list[str]:
    """Return the comparisons that the advice needs and lacks, and any that contradicts the gain."""
    doubts = [result.withheld] if result.withheld else []
    better = [
        RIVALS[rival] for rival, gain in result.random_gains.items() if rival in RIVALS and gain.high < 0
    ]
    if better:
        doubts.append(
            f"On randomly exposed rows, {better[0]} is clearly better, so the gain may come from what "
            "production chose to show."
        )
    if result.previous and "previous" not in result.gains:
        doubts.append(f"This model could not be compared with that of {result.previous}. A notice says why.")
    return doubts
