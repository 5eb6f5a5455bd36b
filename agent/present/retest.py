"""What `assay retest` found, in words."""

from agent.present import lift, summary
from agent.record.text import one_line
from frozen.records.manifest import Manifest
from frozen.records.scored import Retest


def in_words(found: Retest, manifest: Manifest) -> str:
    rival = "incumbent" if "incumbent" in found.gains else "trees"
    name = {"incumbent": "your incumbent model", "trees": "plain LightGBM"}[rival]
    caveat = summary.bracketed(found.caveat)
    lines = [
        f"On {found.rows:,} newer rows from {found.start}{caveat}, the model of {found.run} "
        f"{summary.against(found.gains[rival], name)}."
    ]
    if found.suspects:
        names = ", ".join(map(repr, found.suspects))
        lines.insert(0, f"Every figure below rests on {names}, which may hold an outcome. Check that first.")
    if rival in found.gains_on_test:
        lines.append(f"On its own test window, that gain was {found.gains_on_test[rival].gain:+.4f}.")
    lines.append(
        f"It {summary.against(found.gains['refit'], 'a copy that was fitted just before these days')}."
    )
    if found.lift and manifest.ranking:
        lines.append(f"It {lift.lift(found.lift['incumbent'], manifest.ranking)}.")
    lines += lift.guardrails(found.guardrails, manifest)

    lines += ["", f"{'Days':<26}{'rows':>9}  {'over ' + rival:<29}over the fresh copy"]
    for period in found.periods:
        gains = (period.gains[key] for key in (rival, "refit"))
        figures = " ".join(f"{gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})" for gain in gains)
        lines.append(f"{period.first} to {period.last}  {period.rows:>9,}  {figures}")

    drifted = ", ".join(map(repr, found.drifted))
    lines += ["", f"These columns have drifted: {drifted}." if drifted else "No column has drifted."]
    return "\n".join(lines + [f"Notice: {one_line(notice, 500)}" for notice in found.notices])
