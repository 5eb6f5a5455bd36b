"""A run's result in plain words, for the terminal and the report alike."""

from agent.present import lift
from agent.record.ledger import Ledger
from agent.record.text import one_line
from frozen.records.comparison import Comparison, judged
from frozen.records.decision import RIVALS
from frozen.records.final import Decision, Final, Row
from frozen.records.manifest import Manifest

NARROW_VIEW = (
    "dvc exp show --drop '.*' "
    "--keep 'Experiment|verdict|primary|corrected|(p_)?gain|experiment.(hypothesis|parent)'"
)
LABELS = {
    "popularity": "Popularity",
    "fm_mean": "Baseline FM, mean of five seeds",
    "fm_averaged": "Baseline FM, scores averaged",
    "trees": "Plain LightGBM",
    "incumbent": "Your incumbent model",
    "reference": "Library ensemble, no search",
    "previous": "The earlier run's model",
    "refit": "The same portfolio, fitted again",
}


def headline(ledger: Ledger) -> str:
    if not ledger.finish:
        count = len(ledger.experiments)
        if ledger.stop:
            return (
                f"This run is sealed after {count} experiments: its test window has not been scored. "
                f"`assay submit {ledger.start.name}` takes the look, "
                "and a larger --max-experiments searches on."
            )
        return f"This run is unfinished, after {count} experiments. Its test window is sealed."

    final = ledger.finish.final
    if final.look is None:
        return (
            "The submission is written but not scored: another one has been scored on this test window. "
            "To look again, repeat the command with --further-look."
        )

    return claim(final, ledger.start.manifest)


def claim(final: Final, manifest: Manifest) -> str:
    """Return the headline of a result that had its look."""
    final = final.leading
    labels = [manifest.caveat]
    if final.look and final.look > 1:
        labels.append(f"further look, number {final.look}")
    elif final.seen_before:
        labels.append(f"the {1 - final.seen_before:.0%} of its rows that no earlier look scored")
    caveat = bracketed(*labels)

    if not final.gains:
        return (
            f"The result on the test window{caveat} is withheld, since the portfolio could not be fitted "
            f"without {_suspects(final, manifest)}."
        )
    if final.lift and manifest.ranking:
        outcome = lift.lift(final.lift["incumbent"], manifest.ranking)
    else:
        rival = best_rival(final.gains)
        outcome = against(final.gains[rival], _named(rival, final)) + _both_scores(final, rival)
    without = f", fitted without {_suspects(final, manifest)}," if final.suspects else ""
    return f"On the test window{caveat}, the final portfolio{without} {outcome}."


def bracketed(*caveats: str) -> str:
    """Return the caveats as " (one; another)", or nothing if all are empty."""
    text = "; ".join(filter(None, caveats))
    return f" ({text})" if text else ""


def _both_scores(final: Final, rival: str) -> str:
    theirs = final.others[rival].test if rival in final.others else None
    lacks_our_score = final.without and not final.without_suspects  # Assay 0.2.0 kept only the gains
    if lacks_our_score or not (final.final.test and theirs and judged(theirs) > 0):
        return ""
    ours, metric = judged(final.final.test), lift.metric_name(theirs)
    change = f"{ours / judged(theirs) - 1:+.1%}"
    return f". Its {metric} metric is {ours:.4f} against {judged(theirs):.4f}, a change of {change}"


def metric(manifest: Manifest, final: Final | None = None) -> str:
    """Return what the metric of every figure means and, after a look, what a perfect ranking would score."""
    primary = f"The primary metric says how well lists are ordered: the mean of GAUC and nDCG@{manifest.k}."
    ceiling = f" A perfect order would score {judged(final.oracle):.4f}." if final and final.oracle else ""
    return (lift.metric(manifest.ranking) or [primary])[0] + ceiling


def advice(decision: Decision) -> str:
    return " ".join([f"Advice: {decision.advice}.", *decision.reasons])


def best_rival(gains: dict[str, Comparison]) -> str:
    """Return the rival over which the portfolio gains least."""
    return min((key for key in RIVALS if key in gains), key=lambda key: gains[key].gain)


def other_rivals(final: Final) -> list[str]:
    """Return a sentence for each rival that the headline leaves out."""
    final = final.leading
    if not final.gains:
        return []
    best = best_rival(final.gains)
    left_out = {"incumbent" if final.lift else best}
    if best != "popularity":
        left_out.add("popularity")
    others = [key for key in RIVALS if key in final.gains and key not in left_out]
    return [f"It {against(final.gains[key], _named(key, final))}." for key in others]


def beside_headline(ledger: Ledger) -> list[str]:
    """Return the sentences on the traffic for a test, the guardrails, feedback and random exposure."""
    if not ledger.finish:
        return []
    final = ledger.finish.final.leading
    lines = lift.result(final, ledger.start.manifest)
    lines += freshness(final)
    for name, own in final.candidates.items():
        if own.gains:
            rival = best_rival(own.gains)
            lines.append(f"On its own, {name} {against(own.gains[rival], RIVALS[rival])}.")
    if final.random_gains:
        lines.append(f"On randomly exposed test rows it {_claims(final.random_gains)}.")
    return lines


def freshness(final: Final) -> list[str]:
    """Return the sentence on what `feedback` was worth, if the run had it."""
    if not final.feedback_gain:
        return []
    rival = best_rival(final.without_feedback)
    return [
        f"With fresh outcomes it {against(final.feedback_gain, 'the same models fitted without them')}. "
        f"Without them it {against(final.without_feedback[rival], RIVALS[rival])}."
    ]


def with_suspects(ledger: Ledger) -> list[str]:
    """Return the submitted model's own result, where the headline is of a fit without the suspects."""
    final = ledger.finish.final if ledger.finish else None
    if not (final and final.without):
        return []
    return [
        "Fitted without the suspects, it shows what is left if they leak. Only if you can trust them "
        f"does the submitted model's result count: it {_claims(final.gains)}."
    ]


def table(ledger: Ledger) -> list[tuple[str, Row]]:
    if not ledger.finish:
        return []
    final = ledger.finish.final
    others = final.leading.others
    rows = [(label, others[key]) for key, label in LABELS.items() if key in others]
    rows += final.leading.candidates.items()
    if final.without_suspects:
        rows.append(("Final portfolio, without suspects", final.without_suspects.final))
    has_suspects = final.suspects or final.without
    return [*rows, ("Final portfolio, with suspects" if has_suspects else "Final portfolio", final.final)]


def findings(ledger: Ledger, limit: int = 5) -> list[str]:
    """Return the finds that helped most, in words."""
    found = ledger.finish.final.findings if ledger.finish else []
    return [one_line(each.sentence or each.text, 300) for each in found[:limit] if each.gain > 0]


def notices(ledger: Ledger) -> list[str]:
    """Return the result's notices or, before there is a result, the data's."""
    return ledger.finish.final.notices if ledger.finish else ledger.start.manifest.notices


def footnotes(ledger: Ledger) -> list[str]:
    notes = tries(ledger)
    if ledger.finish:
        final = ledger.finish.final
        if final.without_suspects:
            notes.append(
                "No rival reads a suspect. The portfolio without them keeps its members and weights."
            )
        for name, reason in final.dropped.items():
            notes.append(f"{name} was left out of the test: {reason.splitlines()[0]}")
    return notes


def tries(ledger: Ledger) -> list[str]:
    """Return how many candidates were judged, if there were more than the run holds."""
    sentence = (
        f"{ledger.tries} candidates have been judged on these validation rows, {ledger.tried_elsewhere} of "
        "them outside this run. The more there have been, the more `confirmed` takes."
    )
    return [sentence] if ledger.tried_elsewhere else []


def exposure(ledger: Ledger) -> list[str]:
    """Return a sentence for each way in which someone besides the user may have seen the log."""
    notes = []
    if ledger.start.search.share == "values" and ledger.start.researcher not in ("playbook", "person"):
        notes.append(
            "`search.share: values` was on, so the provider was sent common values, sample text and what "
            "blocks printed."
        )
    if ledger.start.researcher == "command":
        notes.append(
            "The researcher was your own program, outside the sandbox. Assay sent it nothing from the test "
            "window, but cannot vouch that it did not open the log itself."
        )
    return notes


def _suspects(final: Final, manifest: Manifest) -> str:
    return " and ".join(
        f"the order of times in {name!r}" if name == manifest.time_column else repr(name)
        for name in final.suspects
    )


def _claims(gains: dict[str, Comparison]) -> str:
    keys = dict.fromkeys([best_rival(gains), "incumbent", "fm_mean"])
    return "; it ".join(against(gains[key], RIVALS[key]) for key in keys if key in gains)


def _named(rival: str, final: Final) -> str:
    return f"the model of the run {final.previous}" if rival == "previous" else RIVALS[rival]


def against(gain: Comparison, rival: str) -> str:
    interval = f"95% interval {gain.low:+.4f} to {gain.high:+.4f}"
    if gain.low > 0:
        return f"beats {rival} by {gain.gain:.4f} ({interval})"
    if gain.high < 0:
        return f"loses to {rival} by {-gain.gain:.4f} ({interval})"
    return f"cannot be told apart from {rival} ({gain.gain:+.4f}, {interval})"
