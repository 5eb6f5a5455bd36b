"""The first step of finalize: every fit that the result needs. No test outcome is read before the look."""

import math
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from frozen.contracts import Finding
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.finalize.stale import Stale, fit_without_feedback
from frozen.finalize.suspects import Ablation, find_suspects, fit_without
from frozen.guard.trust import trust_in
from frozen.judge.portfolio.ensemble import fuse
from frozen.params import BASELINE, Params
from frozen.records.portfolio import Portfolio
from frozen.refusal import Refused
from frozen.runner.untrusted import Report
from frozen.scoring.measure import paired, standard_error
from frozen.scoring.prediction import Predictions
from frozen.training import candidate_store
from frozen.training.executor import FitRequest
from frozen.training.fit_caches import SavedModels


@dataclass(frozen=True)
class FinalFits:
    """All predictions here are for validation and for test."""

    portfolio: Portfolio
    fused: Predictions
    members: dict[str, Predictions]
    """Those of the reference and of the declared candidates too."""
    trees: Predictions
    dropped: dict[str, str]
    findings: list[Finding]
    suspects: list[str]
    notices: list[str]
    without_suspects: Ablation | Refused | None
    without_feedback: Stale | Refused | None


def fit(
    members: "Members", portfolio: Portfolio, params: Params, plain_trees: Future[Predictions]
) -> FinalFits:
    """Fit what stands beside the settled portfolio. With feedback, this must follow the look."""
    experimenter = members.experimenter
    data, queue = experimenter.data, experimenter.queue
    findings, declared = members.findings_of(portfolio.members), list(params.finalize.candidates.values())
    scored = list(dict.fromkeys([*portfolio.members, *declared]))
    suspects, notices = find_suspects(
        experimenter, scored, members.findings_of(scored), params.judge.max_jump
    )
    without_suspects = fit_without(suspects, portfolio, declared, queue) if suspects else None
    leading = without_suspects.members if isinstance(without_suspects, Ablation) else members.predictions
    stale = None
    if data.schema.feedback:
        stale = fit_without_feedback(suspects, portfolio, leading, members.fresh, queue)
    members.keep_states_of(scored)
    return FinalFits(
        portfolio=portfolio,
        fused=fuse(data, portfolio, members.predictions),
        members=members.predictions,
        dropped=members.dropped,
        findings=findings,
        suspects=suspects,
        notices=notices,
        without_suspects=without_suspects,
        without_feedback=stale,
        trees=plain_trees.result(),
    )


class Members:
    """Candidates that have been fitted for the test window, and those that failed there."""

    def __init__(self, experimenter: Experimenter, states: Path) -> None:
        self.experimenter = experimenter
        self._states = states
        self.predictions: dict[str, Predictions] = {}
        self.dropped: dict[str, str] = {}
        self.fresh: list[str] = []
        """Those whose scores a feed moves. Until `feed`, their test scores are without it."""
        self._findings: dict[str, list[Finding]] = {}

    def settle(self, portfolio: Portfolio | None, params: Params) -> Portfolio:
        """Return the portfolio, chosen again for as long as one of its members fails on the test rows."""
        declared = params.finalize.candidates
        while portfolio:
            self._fit([*portfolio.members, *declared.values(), *params.finalize.reference])
            for name in (name for name in declared if declared[name] in self.dropped):
                raise AssayError(
                    f"{name} cannot be scored, so no look was taken: {self.dropped[declared[name]]}"
                )
            if self.dropped.keys().isdisjoint(portfolio.members):
                return portfolio
            still_on_offer = portfolio.correlations.keys() - self.dropped.keys()
            portfolio = self.experimenter.choose_portfolio(still_on_offer, params)

        none_on_offer = "this candidate was refused or worse, and ensemble.members is empty"
        raise AssayError(f"nothing to submit: {next(iter(self.dropped.values()), none_on_offer)}")

    def feed(self) -> None:
        """Score the test window again, with its outcomes as they arrive. No member may be dropped for it."""
        requests = [
            FitRequest(candidate_store.find(name), "test", after_the_look=True, fitted=self._saved(name))
            for name in self.fresh
        ]
        for name, fitted in zip(self.fresh, self.experimenter.queue.try_fit(requests), strict=True):
            if isinstance(fitted, Refused):
                raise AssayError(f"the look is taken, but {name} gave no scores: {fitted.refusal.reason}")
            self.predictions[name] |= fitted.predictions

    def findings_of(self, members: Iterable[str]) -> list[Finding]:
        """Return each finding as the heaviest member that has it measured it, the largest gain first."""
        by_text: dict[str, Finding] = {}
        for name in members:
            by_text = {finding.text: finding for finding in self._findings[name]} | by_text
        return sorted(by_text.values(), key=lambda finding: -finding.gain)

    def _fit(self, wanted: list[str]) -> None:
        experimenter, saved = self.experimenter, self.experimenter.saved
        for name in filter(saved.quarantine.holds, wanted):
            self.dropped[name] = "it is quarantined"
        tried = self.predictions.keys() | self.dropped.keys()
        names = [name for name in dict.fromkeys(wanted) if name not in tried]

        # The reference may be new to validation, and the members are new to its random-exposure rows.
        on_valid = experimenter.data.eval_sets("valid")
        for name, refused in experimenter.try_fit_missing(names, on_valid).items():
            self._drop(name, refused, "validation")

        names = [name for name in names if name not in self.dropped]
        fits = experimenter.queue.try_fit([self._request(name) for name in names])
        for name, fitted in zip(names, fits, strict=True):
            if isinstance(fitted, Refused):
                self._drop(name, fitted, "the test window")
            else:
                self.predictions[name] = saved.read(name, on_valid) | fitted.predictions
                self._findings[name] = fitted.findings
                self.fresh += [name] * fitted.has_formulas

    def _saved(self, name: str) -> SavedModels:
        return SavedModels(self._states / f"{name}.bin", Report(read=[], curve=[], findings=[]))

    def _drop(self, name: str, refused: Refused, window: str) -> None:
        if refused.refusal.retry:
            raise AssayError(f"{name} {refused.refusal.reason} on {window}: raise that limit in runner")
        self.dropped[name] = refused.refusal.reason

    def _request(self, name: str) -> FitRequest:
        # New code is probed until look-ahead that could move its gain by a standard error would be found.
        candidate, lists = candidate_store.find(name), None
        if trust_in(candidate).needs_lookahead_search:
            lists = self._lists_in_a_standard_error(name)
        return FitRequest(candidate, "test", self._states / f"{name}.bin", probed_down_to=lists)

    def _lists_in_a_standard_error(self, name: str) -> float:
        """Return how many test lists must go from worst to best to move the gain by its standard error.

        The test's labels are sealed, so the error is that of the gain over the FM on validation, rescaled.
        """
        data, saved = self.experimenter.data, self.experimenter.saved
        lists, windows = data.plain_lists("valid"), data.manifest.windows
        ours, theirs = (lists.evaluate(saved.read_one(each, "valid").scores) for each in (name, BASELINE))
        on_valid = standard_error(paired(ours, theirs)) * (windows["valid"].mixed_lists or 0)
        return on_valid * math.sqrt(windows["test"].lists / windows["valid"].lists)

    def keep_states_of(self, kept: list[str]) -> None:
        for state in self._states.glob("*.bin"):
            if state.stem not in kept:
                state.unlink()
