"""What `assay retest` found, as JSON and in words."""

from pydantic import BaseModel

from agent.present import business, summary
from agent.record.stored import Comparison, Lift, Manifest, Metrics
from agent.record.text import one_line


class Period(BaseModel):
    first: str
    last: str
    rows: int
    gains: dict[str, Comparison]


class Retest(BaseModel):
    run: str
    start: str
    end: str
    rows: int
    caveat: str
    metrics: Metrics
    gains: dict[str, Comparison]
    """Of the model as it was fitted, over each rival as fitted on all that came before the new days."""
    gains_on_test: dict[str, Comparison]
    lift: dict[str, Lift]
    guardrails: dict[str, Lift]
    withheld: str
    periods: list[Period]
    drifted: list[str]
    suspects: list[str]
    """What the model reads that may hold an outcome, and is not trusted."""
    notices: list[str]


def in_words(found: Retest, manifest: Manifest) -> str:
    rival = "incumbent" if "incumbent" in found.gains else "trees"
    name = {"incumbent": "your incumbent model", "trees": "plain LightGBM"}[rival]
    caveat = f" ({found.caveat})" if found.caveat else ""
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
        lines.append(f"It {business.lift(found.lift['incumbent'], manifest.ranking)}.")
    lines += business.guardrails(found.guardrails, manifest)

    lines += ["", f"{'Days':<26}{'rows':>9}  {'over ' + rival:<29}over the fresh copy"]
    for period in found.periods:
        gains = (period.gains[key] for key in (rival, "refit"))
        figures = " ".join(f"{gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})" for gain in gains)
        lines.append(f"{period.first} to {period.last}  {period.rows:>9,}  {figures}")

    drifted = ", ".join(map(repr, found.drifted))
    lines += ["", f"These columns have drifted: {drifted}." if drifted else "No column has drifted."]
    return "\n".join(lines + [f"Notice: {one_line(notice, 500)}" for notice in found.notices])
