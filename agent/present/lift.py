"""The lift, the guardrails and the position curve, in words."""

from frozen.records.comparison import Lift, Metrics
from frozen.records.decision import harmed
from frozen.records.final import Final
from frozen.records.manifest import Manifest
from frozen.records.ranking import Curve, CurveStep, Ranking


def lift(change: Lift, ranking: Ranking) -> str:
    """Return the lift as a phrase: "would earn about 14% more 'purchased' for each request than ..."."""
    more = "more" if change.estimate >= 0 else "less"
    claim = f"would earn about {abs(change.estimate):.0%} {more} {ranking.earns!r} for each request"
    unclear = "" if change.low > 0 or change.high < 0 else ", which cannot be told apart from no change"
    return f"{claim} than your incumbent model ({interval(change)}){unclear}"


def traffic(change: Lift) -> list[str]:
    if change.requests is None:
        return []
    needed = f"about {change.requests:,} requests in each arm"
    line = f"An A/B test would need {needed} to detect that with 80% power"
    if change.low > 0:
        at_low_end = float(f"{change.requests * (change.estimate / change.low) ** 2:.2g}")
        line += f", and {at_low_end:,.0f} if the lift is at the low end"
    return [f"{line}."]


def guardrails(changes: dict[str, Lift], manifest: Manifest) -> list[str]:
    rival = "your incumbent model" if manifest.has_incumbent else "the baseline FM"
    rails, failed = manifest.ranking.guardrails if manifest.ranking else {}, harmed(changes, manifest.ranking)
    lines = []
    for name, change in changes.items():
        harm, worst = ("fall", -change.low) if rails[name].direction == "up" else ("rise", change.high)
        verdict = "It passed, and any harm is ruled out."
        if worst > 0:
            verdict = (
                "It failed."
                if name in failed
                else f"It passed, with no clear harm, but a {harm} of up to {worst:.1%} is not ruled out."
            )
        measured = f"{change.estimate:+.1%} against {rival} ({interval(change)})"
        lines.append(f"Guardrail {name!r}, which must not {harm}: {measured}. {verdict}")
    return lines


def assumptions(ranking: Ranking) -> str:
    """Return what a lift takes for granted."""
    seen = "is the logged propensity"
    if ranking.curve:
        seen = f"depends on its position alone, as measured from the {ranking.curve.method}"
    return (
        f"The lift is an estimate from logged lists, put in another order. It assumes that a row's chance of "
        f"being seen {seen}, that its appeal does not depend on its neighbours, and that the same items are "
        "retrieved. It cannot see long-term effects."
    )


def result(final: Final, manifest: Manifest) -> list[str]:
    """Return the sentences beside the headline: the traffic for an A/B test, and the guardrails."""
    lines = [line for change in final.lift.values() for line in traffic(change)]
    lines += guardrails(final.guardrails, manifest)
    if final.portfolio.spares:
        metric = metric_name(final.final.valid)
        lines.append(
            f"The best blend clearly harmed {', '.join(map(repr, final.portfolio.spares))}. "
            f"Sparing it moved validation's {metric} metric by {-final.portfolio.forgoes:+.4f}."
        )
    return lines


def method(ranking: Ranking | None) -> list[str]:
    """Return the sentences on how the figures are corrected for position and value."""
    if ranking is None:
        return []
    lines = [_curve(ranking.curve)] if ranking.curve else []
    if ranking.curve or ranking.least_propensity:
        lines.append(
            f"Under their weights, the development rows count as {ranking.effective_rows:,}: an effective "
            f"sample size of {ranking.effective_share:.0%}."
        )
    if ranking.value_cap:
        lines.append(
            f"A positive is worth its {ranking.earns!r}. Verdicts cap the largest, and lifts do not."
        )
    return lines


def metric(ranking: Ranking | None) -> list[str]:
    """Return the sentence that defines the corrected metric on this log, if it has one."""
    if ranking is None:
        return []
    is_seen_known = ranking.curve or ranking.least_propensity
    if ranking.has_position and is_seen_known:
        what = f"the expected total of {ranking.earns!r} in a request that is shown in the model's order"
    elif is_seen_known or ranking.value_cap:
        what = f"a DCG in which each row counts by its {ranking.earns!r} and its weight"
    else:
        return []
    return [f"The corrected metric is {what}. Every gain and verdict is in that metric."]


def metric_name(metrics: Metrics) -> str:
    """Return the name of the metric that the judge goes by."""
    return "corrected" if "corrected" in metrics else "primary"


def interval(change: Lift) -> str:
    digits = 1 if min(abs(change.low), abs(change.high)) < 0.01 else 0
    return f"95%: {change.low:+.{digits}%} to {change.high:+.{digits}%}"


def positions(step: CurveStep) -> str:
    return str(step.first) if step.first == step.last else f"{step.first} to {step.last}"


def _curve(curve: Curve) -> str:
    first, last = curve.steps[0], curve.steps[-1]
    assumed = ", whose order is taken to be random" if curve.method == "shuffled lists" else ""
    return (
        f"Position {positions(last)} is seen {last.seen:.0%} as often as position {positions(first)} "
        f"({last.low:.0%} to {last.high:.0%}). That comes from the {curve.method}{assumed}."
    )
