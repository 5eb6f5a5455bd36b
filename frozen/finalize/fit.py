"""The first step of finalize: every fit that the result needs. No test label is read here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from frozen.baselines import trees
from frozen.contracts import Finding
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.finalize.suspects import Ablation, find_suspects, fit_without
from frozen.guard.trust import trust_in
from frozen.judge.portfolio.ensemble import fuse
from frozen.params import BASELINE, Params
from frozen.records.portfolio import Portfolio
from frozen.refusal import Refused
from frozen.scoring.measure import paired, standard_error
from frozen.scoring.prediction import Predictions
from frozen.training import candidate_store
from frozen.training.executor import FitRequest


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


def fit(experimenter: Experimenter, chosen: Portfolio | None, params: Params, states: Path) -> FinalFits:
    """Fit the portfolio, the reference and the trees. The members' models are saved in `states`."""
    data, queue = experimenter.data, experimenter.queue
    plain_trees = queue.submit(trees.on_valid_and_test, data)
    members = Members(experimenter, states)
    portfolio = members.settle(chosen, params)

    findings, declared = members.findings_of(portfolio.members), list(params.finalize.candidates.values())
    scored = list(dict.fromkeys([*portfolio.members, *declared]))
    suspects, notices = find_suspects(
        experimenter, scored, members.findings_of(scored), params.judge.max_jump
    )
    return FinalFits(
        portfolio=portfolio,
        fused=fuse(data, portfolio, members.predictions),
        members=members.predictions,
        dropped=members.dropped,
        findings=findings,
        suspects=suspects,
        notices=notices,
        without_suspects=fit_without(suspects, portfolio, declared, queue) if suspects else None,
        trees=plain_trees.result(),
    )


class Members:
    """Candidates that have been fitted for the test window, and those that failed there."""

    def __init__(self, experimenter: Experimenter, states: Path) -> None:
        self._experimenter = experimenter
        self._states = states
        self.predictions: dict[str, Predictions] = {}
        self.dropped: dict[str, str] = {}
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
                self._keep_states_of({*portfolio.members, *declared.values()})
                return portfolio
            still_on_offer = portfolio.correlations.keys() - self.dropped.keys()
            portfolio = self._experimenter.choose_portfolio(still_on_offer, params)

        none_on_offer = "this candidate was refused or worse, and ensemble.members is empty"
        raise AssayError(f"nothing to submit: {next(iter(self.dropped.values()), none_on_offer)}")

    def findings_of(self, members: Iterable[str]) -> list[Finding]:
        """Return each finding as the heaviest member that has it measured it, the largest gain first."""
        by_text: dict[str, Finding] = {}
        for name in members:
            by_text = {finding.text: finding for finding in self._findings[name]} | by_text
        return sorted(by_text.values(), key=lambda finding: -finding.gain)

    def _fit(self, wanted: list[str]) -> None:
        experimenter, saved = self._experimenter, self._experimenter.saved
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
        data, saved = self._experimenter.data, self._experimenter.saved
        lists, windows = data.plain_lists("valid"), data.manifest.windows
        ours, theirs = (lists.evaluate(saved.read_one(each, "valid").scores) for each in (name, BASELINE))
        on_valid = standard_error(paired(ours, theirs)) * (windows["valid"].mixed_lists or 0)
        return on_valid * math.sqrt(windows["test"].lists / windows["valid"].lists)

    def _keep_states_of(self, kept: set[str]) -> None:
        for state in self._states.glob("*.bin"):
            if state.stem not in kept:
                state.unlink()
