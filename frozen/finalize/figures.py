"""The figures of the portfolio, its rivals and any declared experiments, on the same rows."""

import numpy as np

from frozen.contracts import Array
from frozen.data.dataset.eval_sets import TEST, TEST_RANDOM
from frozen.judge.compare import lift
from frozen.judge.compare.lift import Counted
from frozen.judge.compare.rivals import Contest, gains
from frozen.params import BASELINE
from frozen.records.comparison import Comparison, Lift, Metrics
from frozen.records.final import Declared, Figures, Row
from frozen.scoring.bootstrap import compare
from frozen.scoring.measure import Measured
from frozen.scoring.prediction import Prediction, Predictions
from frozen.scoring.top import at_the_top

FM = "fm_mean"


def figures_of(
    contest: Contest, declared: dict[str, str], counted: Counted, cross_validated: Metrics | None
) -> Figures:
    """Return the contest's figures. `cross_validated` replaces ours on validation, if it is given."""
    measured = {eval_set: contest.measure(eval_set, counted) for eval_set in contest.eval_sets}
    rows = _rows(contest, measured, counted, cross_validated)

    figures = Figures(baseline=rows[BASELINE], final=rows["final"], others={})
    figures.others = {name: rows[name] for name in contest.models if name not in (BASELINE, "final")}
    figures.candidates = {
        name: Declared(candidate=each, **dict(rows[each])) for name, each in declared.items()
    }
    if TEST_RANDOM.name in measured:
        figures.random_gains = gains(
            TEST_RANDOM.name, {name: measured[TEST_RANDOM.name][name] for name in contest.models}
        )
    if TEST.name not in measured:
        return figures

    on_test = measured[TEST.name]
    figures.gains = gains(TEST.name, {name: on_test[name] for name in contest.models})
    for name, own in figures.candidates.items():
        others = [each for each in on_test if each != BASELINE]
        found = compare(
            {TEST.name: on_test[own.candidate]}, {each: {TEST.name: on_test[each]} for each in others}
        )
        own.gains, own.over_portfolio = {rival: found[rival] for rival in figures.gains}, found["final"]
        own.over_candidates = {other: found[each] for other, each in declared.items() if other != name}
        own.lift, own.guardrails = _lifts(contest, contest.declared[own.candidate], counted)
    figures.lift, figures.guardrails = _lifts(contest, contest.models["final"], counted)
    return figures


def _lifts(contest: Contest, model: Predictions, counted: Counted) -> tuple[dict[str, Lift], dict[str, Lift]]:
    """Return the lift over the incumbent on test, and the change in each guardrail."""
    on_test = {TEST.name: model[TEST.name]}
    return lift.lifts(contest.saved, on_test, counted), lift.guardrails(contest.saved, on_test, counted)


def _rows(
    contest: Contest,
    measured: dict[str, dict[str, Measured]],
    counted: Counted,
    cross_validated: Metrics | None,
) -> dict[str, Row]:
    data, every = contest.saved.data, contest.models | contest.declared
    rows = {}
    for name in every:
        metrics = {
            eval_set.replace("-", "_"): each[name].summary(data.manifest.k)
            for eval_set, each in measured.items()
        }
        if name == "final" and cross_validated:
            metrics["valid"] = cross_validated
        rows[name] = Row.model_validate(metrics)
    if TEST.name not in measured:
        return rows

    on_test, kept = measured[TEST.name], counted.get(TEST.name, slice(None))
    lists = data.plain_lists(TEST.name, kept)
    losses = compare(
        {TEST.name: on_test[FM]}, {name: {TEST.name: on_test[name]} for name in every if name != FM}
    )
    for name, row in rows.items():
        prediction = every[name][TEST.name].take(kept)
        tops = [at_the_top(lists, scores) for scores in _judged_scores(prediction)]
        row.at_the_top = {
            metric: round(float(np.mean([each[metric] for each in tops])), 6) for metric in tops[0]
        }
        row.seed_sd = round(float(np.sqrt(on_test[name].seed_variance * len(prediction.seeds))), 6) or None
        row.shift = row.test["primary"] - row.valid["primary"] if row.test else None
        row.over_baseline = _reversed(losses[name]) if name in losses else None
    return rows


def _judged_scores(prediction: Prediction) -> Array:
    """Return the combined scores or, for a baseline that is judged by its seeds' mean, those of each."""
    return prediction.seeds if prediction.combined is None else prediction.combined[None]


def _reversed(found: Comparison) -> Comparison:
    """Return the other side's gain."""
    changes = {name: 0 - getattr(found, name) for name in ("gain", "gauc", "ndcg")}
    changes |= {"low": 0 - found.high, "high": 0 - found.low, "p_gain": round(1 - found.p_gain, 6)}
    return found.model_copy(
        update=changes | {"windows": {name: 0 - gain for name, gain in found.windows.items()}}
    )
