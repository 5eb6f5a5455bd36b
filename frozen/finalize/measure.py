"""The fourth step of finalize: the figures of final.json, and the decision."""

from frozen.errors import AssayError
from frozen.finalize.figures import figures_of
from frozen.finalize.fit import FinalFits
from frozen.finalize.previous import PreviousScores
from frozen.finalize.stale import Stale
from frozen.judge.compare import lift
from frozen.judge.compare.lift import Counted
from frozen.judge.compare.rivals import Contest, gain_over, gains
from frozen.judge.looks.looks import Look, Overlap
from frozen.records import decision
from frozen.records.final import Final
from frozen.records.ranking import Curve, Ranking
from frozen.refusal import Refused


def measure_result(
    fits: FinalFits,
    contest: Contest,
    without_suspects: Contest | None,
    declared: dict[str, str],
    previous: PreviousScores | None,
    submission: str,
    look: Look | None,
    overlap: Overlap,
) -> Final:
    data, manifest = contest.saved.data, contest.saved.data.manifest
    valid, test = manifest.windows["valid"], manifest.windows["test"]
    curve = manifest.ranking.curve if manifest.ranking else None
    result = Final(
        **dict(figures_of(contest, declared, overlap.counted, fits.portfolio.cross_validated)),
        dataset=manifest.name,
        simulated=manifest.simulated,
        look=look.number if look else None,
        submission=submission,
        portfolio=fits.portfolio,
        dropped=fits.dropped,
        split={"valid": str(valid.start), "test": str(test.start), "end": str(test.end)},
        notices=[*lift.notices(data, contest.eval_sets), *fits.notices, *overlap.notices()],
        findings=fits.findings,
        withheld=lift.withheld(data, contest.eval_sets),
        position=Curve(method=curve.method, steps=curve.steps) if curve else None,
        seen_before=round(overlap.share, 6),
        suspects=list(dict.fromkeys(map(manifest.header, fits.suspects))),
    )

    if look:
        result.oracle = (
            data.lists("test", overlap.counted.get("test", slice(None))).oracle().summary(manifest.k)
        )
    if without_suspects:
        result.without_suspects = figures_of(without_suspects, declared, overlap.counted, None)
        result.without = dict.fromkeys(result.suspects, result.without_suspects.gains)
    elif look and isinstance(fits.without_suspects, Refused):
        reason = fits.without_suspects.refusal.reason
        result.notices.append(f"There is no result without the suspects: {reason}")
    if isinstance(fits.without_feedback, Stale):
        _measure_feedback(result, without_suspects or contest, fits.without_feedback, overlap.counted)
    elif fits.without_feedback:
        result.notices.append(f"There is no result without feedback: {fits.without_feedback.refusal.reason}")
    result.notices += _guardrail_notices(result, manifest.ranking)

    if previous and look:
        result.previous = previous.run
        try:
            result.gains["previous"], notices = previous.compare(
                data, fits.fused["test"].scores, look, overlap.counted
            )
        except AssayError as error:
            notices = [f"There is no comparison with the model of {previous.run}: {error}."]
        result.notices += notices

    result.decision = decision.decide(result, manifest.ranking)
    return result


def _measure_feedback(result: Final, contest: Contest, stale: Stale, counted: Counted) -> None:
    models = contest.models | {"final": stale.fused, "trees": stale.trees}
    measured = Contest(contest.saved, ["test"], models).measure("test", counted)
    result.without_feedback = gains("test", measured)
    ours, theirs = (each["test"].scores for each in (contest.models["final"], stale.fused))
    result.feedback_gain = gain_over(
        contest.saved.data, "test", ours, theirs, counted.get("test", slice(None))
    )


def _guardrail_notices(result: Final, ranking: Ranking | None) -> list[str]:
    before_test = [
        f"Every candidate clearly harms the guardrail {name!r} before the test, so the best blend was kept."
        for name in result.portfolio.harms
    ]
    harmed = decision.harmed((result.without_suspects or result).guardrails, ranking)
    on_test = [f"On the test window, the model clearly harms the guardrail {name!r}." for name in harmed]
    return before_test + on_test
