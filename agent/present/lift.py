"""The lift, the guardrails and the position curve, in words."""

from frozen.records.comparison import Lift, Metrics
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
    line = f"An A/B test would need {needed} to see that four times in five"
    if change.low > 0:
        at_low_end = float(f"{change.requests * (change.estimate / change.low) ** 2:.2g}")
        line += f", and {at_low_end:,.0f} if the lift is at the low end"
    return [f"{line}."]


def guardrails(changes: dict[str, Lift], manifest: Manifest) -> list[str]:
    rival = "your incumbent model" if manifest.has_incumbent else "the baseline FM"
    rails = manifest.ranking.guardrails if manifest.ranking else {}
    return [
        f"Guardrail {name!r}, which must not {'fall' if rails[name].direction == 'up' else 'rise'}: "
        f"{change.estimate:+.1%} against {rival} ({interval(change)})."
        for name, change in changes.items()
    ]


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
        what = f"{ranking.earns!r} for each request, had the list been shown in the model's order"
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
    first, *later = curve.steps
    shown = later if len(later) <= 9 else [*later[:8], later[-1]]
    steps = ", ".join(
        f"{positions(each)}: {each.seen:.2f} ({each.low:.2f} to {each.high:.2f})" for each in shown
    )
    assumed = ", whose order is taken to be random" if curve.method == "shuffled lists" else ""
    return (
        f"The chance of being seen, against position {positions(first)} and with 95% intervals, is {steps}. "
        f"It comes from the {curve.method}{assumed}, and is taken to depend on position alone."
    )
