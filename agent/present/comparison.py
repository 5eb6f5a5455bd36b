"""What `assay compare` prints."""

from agent.present import lift, summary
from agent.record.text import one_line
from frozen.records.manifest import Manifest
from frozen.records.scored import Compared

LABELS = summary.LABELS | {
    "run": "The latest run",
    "run_without_feedback": "The latest run, without feedback",
}


def in_words(found: Compared, manifest: Manifest) -> str:
    labels = [manifest.caveat]
    if found.look and found.look > 1:
        labels.append(f"further look, number {found.look}")
    where = {"valid": "validation", "test": "the test window"}[found.split] + summary.bracketed(*labels)

    figures = ", ".join(f"{name} {value:.4f}" for name, value in found.metrics.items())
    claims = [f"On {where}, these scores get {figures}.", *lift.metric(manifest.ranking)]
    if found.lift and manifest.ranking:
        change = found.lift["incumbent"]
        claims += [f"Their order {lift.lift(change, manifest.ranking)}.", *lift.traffic(change)]
    claims += lift.guardrails(found.guardrails, manifest)
    if found.withheld:
        claims.append(found.withheld)

    table = [f"{'Against':<34}{'gain':>8}  {'95% interval':<20}verdict"]
    for key, label in LABELS.items():
        if key in found.gains:
            gain = found.gains[key]
            table.append(
                f"{label:<34}{gain.gain:>+8.4f}  {gain.low:+.4f} to {gain.high:+.4f}  {found.verdicts[key]}"
            )

    notices = [f"Notice: {notice}" for notice in found.notices if notice != found.withheld]
    claims, notices = ([one_line(line, 1000) for line in lines] for lines in (claims, notices))
    return "\n".join([*claims, "", *table, "", *notices])
