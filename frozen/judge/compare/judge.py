"""Judge one candidate's predictions against the control's."""

from contextlib import suppress

from frozen.contracts import Schema
from frozen.judge.compare import lift, verdict
from frozen.judge.compare.jumps import Jump
from frozen.judge.compare.slices import by_slice
from frozen.judge.predictions import SavedPredictions
from frozen.params import BASELINE, INCUMBENT, Judge, Params
from frozen.records.judgement import Judgement
from frozen.records.status import Status
from frozen.refusal import Refusal, Verdict
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Predictions

FOR_LACK_OF_FEEDBACK = (
    ". The spec has no `feedback`, so a formula sees no outcome of its own window or session"
)


def judge(
    predictions: Predictions, jump: Jump | None, status: Status, saved: SavedPredictions, params: Params
) -> Judgement:
    """Return the verdict on a candidate's predictions. `jump` is its traced jump, if it has one."""
    data, settings = saved.data, params.judge
    lists = {window: data.lists(window) for window in (*data.folds, "valid")}
    ours = _measure_all(lists, predictions)
    rivals = _measure_rivals(lists, saved, settings)
    if verdict.identical(ours["valid"], rivals["control"]["valid"]):
        reason = "it ranks every validation list as the control does"
        if not data.schema.feedback and _declares_outcomes(params, data.schema):
            reason += FOR_LACK_OF_FEEDBACK
        return Judgement.refused(status, Refusal(verdict=Verdict.NO_OP, reason=reason))

    refusal = jump.refusal() if jump else None
    if refusal:
        return Judgement.refused(status, refusal)

    against = compare(ours, rivals)
    slices = by_slice(data, predictions["valid"], saved.read_one(settings.control, "valid"))
    result = Judgement(
        **status.model_dump(exclude={"refusal"}),
        verdict=verdict.decide(against["control"], settings.tries or 1),
        tries=settings.tries or 1,
        data=data.manifest.digest,
        valid=ours["valid"].summary(data.manifest.k),
        against=against,
        guardrails=lift.guardrails(saved, {window: predictions[window] for window in lists}),
        notices=jump.notices(data.manifest) if jump else [],
        came_true=verdict.came_true(params.experiment.prediction, against["control"], slices),
        slices=slices,
        predictions={eval_set: prediction.hash for eval_set, prediction in predictions.items()},
    )

    if settings.select_on == "validation":
        result.transfer = against[BASELINE].windows["valid"]
    else:
        result.transfer = verdict.transfer(against[BASELINE])
    return result


def _measure_all(lists: dict[str, Lists], predictions: Predictions) -> Measurements:
    return {window: measure(lists[window], predictions[window]) for window in lists}


def _measure_rivals(
    lists: dict[str, Lists], saved: SavedPredictions, settings: Judge
) -> dict[str, Measurements]:
    """Return the measurements by role. The control is often the baseline, which is then measured once."""
    names = {"control": settings.control, BASELINE: BASELINE}
    if settings.champion:
        names["champion"] = settings.champion
    if lift.has_incumbent(saved.data, lists):
        names[INCUMBENT] = INCUMBENT
    by_name = {name: _measure_all(lists, saved.read(name, [*lists])) for name in {*names.values()}}
    return {role: by_name[name] for role, name in names.items()}


def _declares_outcomes(params: Params, schema: Schema) -> bool:
    """Return whether any text among the model's params is a formula that reads outcomes."""
    from frozen.kit.grammar import parse  # the kit is slow to import, and seldom needed here

    values = (each if isinstance(each, list) else [each] for each in params.model.values())
    for text in (text for each in values for text in each if isinstance(text, str)):
        with suppress(ValueError):
            if parse(text, schema).reads_outcomes:
                return True
    return False
