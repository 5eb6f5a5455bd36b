"""The steps of an experiment. Each orders the fits that it lacks, and then asks the judge."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from frozen import paths
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.eval_sets import eval_set
from frozen.errors import AssayError
from frozen.guard.trust import trust_in
from frozen.judge.compare import jumps
from frozen.judge.compare.judge import judge
from frozen.judge.portfolio.ensemble import assemble, selection_windows
from frozen.judge.predictions import SavedPredictions
from frozen.params import BASELINE, Judge, Params, Runner
from frozen.records.judgement import Judgement
from frozen.records.portfolio import Portfolio
from frozen.records.status import Status
from frozen.refusal import Refused
from frozen.scoring.prediction import Prediction, Predictions
from frozen.training import candidate_store, gates
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue
from frozen.training.race import race
from frozen.training.shuffled_scores import scorer_without


class Experimenter:
    def __init__(self, data: Dataset, runner: Runner, baselines: Path = paths.BASELINE) -> None:
        self.data = data = data.with_latest_folds(runner.folds)
        self.queue = Queue(data, runner)
        self.saved = SavedPredictions(data, runner, baselines)

    def race(self, candidate: Candidate, settings: Judge) -> None:
        """Raise `Refused` if the candidate was entered for a race, and is far behind the champion in it."""
        leader = settings.champion or settings.control
        if settings.race == candidate.hash and leader != BASELINE:
            race(candidate, candidate_store.find(leader), self.data, self.queue.runner)

    def validate(self, candidate: Candidate, status: Status) -> Predictions:
        """Return the candidate's predictions on validation and the folds, and fill in its `status`."""
        windows = ["valid", *self.data.folds]
        fits = self.queue.fit([FitRequest(candidate, window, with_random_rows=False) for window in windows])
        status.curve, status.findings = fits[0].curve, len(fits[0].findings)
        status.unexplained = round(fits[1 if self.data.folds else 0].unexplained, 1)
        status.series = {
            f"{window} seed {seed}": series
            for window, fit in zip(windows, fits, strict=True)
            for seed, series in fit.series.items()
        }
        status.warnings += self.queue.budget.warnings(self.data.manifest.windows["valid"].history_rows)
        return {name: prediction for fit in fits for name, prediction in fit.predictions.items()}

    def judge(
        self, candidate: Candidate, predictions: Predictions, status: Status, params: Params
    ) -> Judgement:
        """Return the verdict, and save the candidate for later experiments or put it in quarantine."""
        settings = params.judge
        rivals = [name for name in (settings.control, settings.champion) if name and name != BASELINE]
        self.fit_missing(dict.fromkeys(rivals), ["valid", *self.data.folds])

        jump = self.traced_jump(candidate, predictions["valid"], settings.control, settings.max_jump)
        result = judge(predictions, jump, status, self.saved, params)
        if result.valid:
            self.saved.add(candidate, predictions)
        elif result.quarantined:
            self.saved.quarantine.add(candidate.hash)
        return result

    def ensemble(self, judged: Judgement, params: Params) -> Portfolio | None:
        """Return the best blend of the named members and, if it may be one, the judged candidate."""
        names = set(params.ensemble.members)
        if judged.transfer is not None:
            names.add(judged.candidate)
        return self.choose_portfolio(names, params)

    def choose_portfolio(self, names: Iterable[str], params: Params) -> Portfolio | None:
        offered = sorted(set(names))
        self.fit_missing(offered, selection_windows(self.data, params))
        return assemble(self.saved, offered, params)

    def traced_jump(
        self, candidate: Candidate, valid: Prediction, control: str, max_jump: float | None
    ) -> jumps.Jump | None:
        """Return the candidate's jump, if it has one, with the column that carries it."""
        jump = jumps.find(valid, trust_in(candidate), self.saved, control, max_jump)
        if jump is None:
            return None
        try:
            with scorer_without(candidate, self.queue) as score_without:
                return jumps.trace(jump, self.data, score_without)
        except Refused as refused:  # a model that fails on shuffled rows has explained nothing
            return replace(jump, interrupted=refused.refusal if refused.refusal.retry else None)

    def fit_missing(self, names: Iterable[str], eval_sets: list[str]) -> None:
        """Fit earlier candidates again where the cache lacks their predictions. Raise if one is refused."""
        refusals = self.try_fit_missing(names, eval_sets)
        if refusals:
            name, refused = next(iter(refusals.items()))
            raise AssayError(f"{name} cannot be recomputed: {refused.refusal.reason}")

    def try_fit_missing(self, names: Iterable[str], eval_sets: list[str]) -> dict[str, Refused]:
        """Do the same, and return the refusals by name. Each candidate must be readmitted first."""
        missing = {name: self.saved.missing(name, eval_sets) for name in names}
        candidates = [candidate_store.find(name) for name in missing if missing[name]]
        at_the_gates = zip(candidates, self.queue.map(self._inspect, candidates), strict=True)
        refusals = {candidate.hash: refused for candidate, refused in at_the_gates if refused}

        is_random = any(eval_set(each).is_random for each in eval_sets)
        requests = [
            FitRequest(candidate, window, with_random_rows=is_random)
            for candidate in candidates
            if candidate.hash not in refusals
            for window in sorted({eval_set(each).window for each in missing[candidate.hash]})
        ]
        for request, fit in zip(requests, self.queue.try_fit(requests), strict=True):
            if isinstance(fit, Refused):
                refusals[request.candidate.hash] = fit
            else:
                self.saved.add(request.candidate, fit.predictions)
        return refusals

    def _inspect(self, candidate: Candidate) -> Refused | None:
        try:
            gates.readmit(candidate, self.data, self.queue.runner)
        except Refused as refused:
            return refused
        return None
