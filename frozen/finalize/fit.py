"""The portfolio's members, fitted for the test window. No test label is read here."""

import math
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from frozen.contracts import Finding
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.judge.portfolio.ensemble import assemble
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, Params
from frozen.records.portfolio import Portfolio
from frozen.refusal import Refused
from frozen.scoring.measure import paired, standard_error
from frozen.scoring.prediction import Predictions
from frozen.training import candidate_store
from frozen.training.executor import Order


class FinalFits:
    def __init__(self, contenders: Contenders, states: Path) -> None:
        self._contenders = contenders
        self._states = states
        self.predictions: dict[str, Predictions] = {}
        self.dropped: dict[str, str] = {}
        self._findings: dict[str, list[Finding]] = {}

    def settle(self, portfolio: Portfolio | None, params: Params) -> Portfolio:
        """The portfolio, chosen again for as long as one of its members fails on the test rows."""
        while portfolio:
            self._fit([*portfolio.members, *params.finalize.reference])
            if self.dropped.keys().isdisjoint(portfolio.members):
                self._keep_states_of(portfolio)
                return portfolio
            still_on_offer = portfolio.correlations.keys() - self.dropped.keys()
            portfolio = assemble(self._contenders, still_on_offer, params)

        none_on_offer = "this candidate was refused or worse, and ensemble.members is empty"
        raise AssayError(f"nothing to submit: {next(iter(self.dropped.values()), none_on_offer)}")

    def findings_of(self, portfolio: Portfolio) -> list[Finding]:
        """Each once, as the heaviest member that has it measured it, and the largest gain first."""
        by_text: dict[str, Finding] = {}
        for name in portfolio.members:
            by_text = {finding.text: finding for finding in self._findings[name]} | by_text
        return sorted(by_text.values(), key=lambda finding: -finding.gain)

    def _fit(self, wanted: list[str]) -> None:
        for name in filter(self._contenders.is_quarantined, wanted):
            self.dropped[name] = "it is quarantined"

        data = self._contenders.data
        tried = self.predictions.keys() | self.dropped.keys()
        names = [name for name in dict.fromkeys(wanted) if name not in tried]
        orders = [self._order(name) for name in names]

        # A model of the reference may be new to validation. With `refit: false` that fit serves the test too.
        with ThreadPoolExecutor(2) as meanwhile:
            valid = {
                name: meanwhile.submit(self._contenders.predict, name, data.surfaces("valid"))
                for name in names
            }
            if not data.manifest.refit:
                wait(valid.values())
            fits = self._contenders.fit(orders)

        for name, fit in zip(names, fits, strict=True):
            if not isinstance(fit, Refused):
                self.predictions[name] = valid[name].result() | fit.predictions
                self._findings[name] = fit.findings
            elif fit.refusal.retry:
                reason = fit.refusal.reason
                raise AssayError(f"{name} {reason} on the test window: raise that limit in runner")
            else:
                self.dropped[name] = fit.refusal.reason

    def _order(self, name: str) -> Order:
        """New code is probed until look-ahead that could move its gain by a standard error would be found."""
        candidate = candidate_store.find(name)
        requests = None if pins.is_shipped(candidate) else self._lists_in_a_standard_error(name)
        return Order(candidate, "test", self._states / f"{name}.bin", probed_down_to=requests)

    def _lists_in_a_standard_error(self, name: str) -> float:
        """How many test lists must go from worst to best to move the gain by its standard error.

        The test's labels are sealed, so the error is that of the gain over the FM on validation, rescaled.
        """
        data = self._contenders.data
        lists, windows = data.plain_lists("valid"), data.manifest.windows
        ours, theirs = (
            lists.evaluate(self._contenders.predict_one(each, "valid").scores) for each in (name, BASELINE)
        )
        on_valid = standard_error(paired(ours, theirs)) * (windows["valid"].mixed_lists or 0)
        return on_valid * math.sqrt(windows["test"].lists / windows["valid"].lists)

    def _keep_states_of(self, portfolio: Portfolio) -> None:
        for state in self._states.glob("*.bin"):
            if state.stem not in portfolio.members:
                state.unlink()
