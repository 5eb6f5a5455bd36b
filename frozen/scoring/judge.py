"""Judge one candidate's predictions against the control's."""

from functools import cache

from frozen.candidate import Candidate
from frozen.guard import pins
from frozen.outcome import Prediction, Refusal, Status
from frozen.params import BASELINE, INCUMBENT, POPULARITY, Params
from frozen.scoring import verdict
from frozen.scoring.bootstrap import Windows, compare
from frozen.scoring.judgement import Judgement
from frozen.scoring.measure import lists_of, measure
from frozen.scoring.slices import by_slice
from frozen.store import Store

RANDOM = "valid-random"


def judge(
    candidate: Candidate, predictions: dict[str, Prediction], status: Status, store: Store, params: Params
) -> Judgement:
    data, settings = store.data, params.judge
    lists = {window: lists_of(data, window) for window in (*data.folds, "valid") if window in predictions}

    @cache
    def measured(name: str) -> Windows:
        return {window: measure(lists[window], p) for window, p in store.get(name, list(lists)).items()}

    ours = {window: measure(lists[window], predictions[window]) for window in lists}
    names = {"control": settings.control, BASELINE: BASELINE, INCUMBENT: INCUMBENT}
    rivals = {role: windows for role, name in names.items() if (windows := measured(name))}

    best_known = max((r["valid"] for r in (*rivals.values(), measured(POPULARITY))), key=lambda m: m.primary)
    oracle = lists["valid"].evaluate(lists["valid"].label).primary
    share = settings.max_jump or verdict.MAX_JUMP["shipped" if pins.is_shipped(candidate) else "new"]
    if verdict.identical(ours["valid"], rivals["control"]["valid"]):
        status.refusal = Refusal(verdict="no-op", reason="it ranks every validation list as the control does")
    elif reason := verdict.implausible(ours["valid"], best_known, oracle, share):
        status.refusal = Refusal(verdict="leak", reason=reason)
        store.quarantine(candidate)
    if status.refusal:
        return Judgement.refused(status)

    against = compare(ours, rivals)
    slices = by_slice(data, predictions["valid"], store.get(settings.control, ["valid"])["valid"])
    result = Judgement(
        **status.model_dump(exclude={"refusal"}),
        verdict=verdict.decide(against["control"]),
        valid=ours["valid"].summary(data.manifest.k),
        against=against,
        came_true=verdict.came_true(params.experiment.prediction, against["control"], slices),
        slices=slices,
        predictions={surface: prediction.hash for surface, prediction in predictions.items()},
    )
    if len(lists) <= len(data.folds):
        result.verdict, result.reason = "worse", "clearly worse on validation, so the backtests were skipped"
    elif settings.select_on == "validation":
        result.transfer = against[BASELINE].windows["valid"]
    else:
        result.transfer = verdict.transfer(against[BASELINE], settings.tried)
    if RANDOM in predictions:
        exposed, control = lists_of(data, RANDOM), store.get(settings.control, [RANDOM])[RANDOM]
        sides = [{RANDOM: measure(exposed, prediction)} for prediction in (predictions[RANDOM], control)]
        result.random_exposure = compare(sides[0], {"control": sides[1]})["control"]
    return result
