"""Judge one candidate's predictions against the control's."""

from frozen.candidate import Candidate
from frozen.judge.compare import jumps, lift, verdict
from frozen.judge.compare.slices import by_slice
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, INCUMBENT, Judge, Params
from frozen.records.comparison import Comparison
from frozen.records.judgement import Judgement
from frozen.records.status import Status
from frozen.refusal import Refusal, Verdict
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction, Predictions

RANDOM = "valid-random"


def judge(
    candidate: Candidate, predictions: Predictions, status: Status, contenders: Contenders, params: Params
) -> Judgement:
    data, settings = contenders.data, params.judge
    lists = {window: data.lists(window) for window in (*data.folds, "valid")}
    ours = _measure_all(lists, predictions)
    rivals = _measure_rivals(lists, contenders, settings)
    if verdict.identical(ours["valid"], rivals["control"]["valid"]):
        reason = "it ranks every validation list as the control does"
        return Judgement.refused(status, Refusal(verdict=Verdict.NO_OP, reason=reason))

    jump = jumps.find(candidate, predictions["valid"], contenders, settings.control, settings.max_jump)
    refusal = jump.refusal() if jump else None
    if refusal:
        if refusal.quarantined:
            contenders.cache.quarantine(candidate.hash)
        return Judgement.refused(status, refusal)

    against = compare(ours, rivals)
    slices = by_slice(data, predictions["valid"], contenders.predict_one(settings.control, "valid"))
    result = Judgement(
        **status.model_dump(exclude={"refusal"}),
        verdict=verdict.decide(against["control"]),
        valid=ours["valid"].summary(data.manifest.k),
        against=against,
        guardrails=lift.guardrails(contenders, {window: predictions[window] for window in lists}),
        notices=jump.notices(data.manifest) if jump else [],
        came_true=verdict.came_true(params.experiment.prediction, against["control"], slices),
        slices=slices,
        predictions={surface: prediction.hash for surface, prediction in predictions.items()},
    )

    if settings.select_on == "validation":
        result.transfer = against[BASELINE].windows["valid"]
    else:
        result.transfer = verdict.transfer(against[BASELINE])

    if RANDOM in predictions:
        result.random_exposure = _on_random_rows(predictions[RANDOM], contenders, settings.control)
    return result


def _measure_all(lists: dict[str, Lists], predictions: Predictions) -> Measurements:
    return {window: measure(lists[window], predictions[window]) for window in lists}


def _measure_rivals(
    lists: dict[str, Lists], contenders: Contenders, settings: Judge
) -> dict[str, Measurements]:
    """By role. The control is often the baseline, which is then measured once."""
    names = {"control": settings.control, BASELINE: BASELINE}
    if settings.champion:
        names["champion"] = settings.champion
    if lift.has_incumbent(contenders.data, lists):
        names[INCUMBENT] = INCUMBENT
    by_name = {name: _measure_all(lists, contenders.predict(name, [*lists])) for name in {*names.values()}}
    return {role: by_name[name] for role, name in names.items()}


def _on_random_rows(prediction: Prediction, contenders: Contenders, control: str) -> Comparison:
    lists = contenders.data.lists(RANDOM)
    ours = {RANDOM: measure(lists, prediction)}
    theirs = {RANDOM: measure(lists, contenders.predict_one(control, RANDOM))}
    return compare(ours, {"control": theirs})["control"]
