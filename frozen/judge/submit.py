"""Fit the portfolio for the test window, write the submission, and take the one look."""

import json
from pathlib import Path

from frozen import paths
from frozen.baselines.trees import plain_trees
from frozen.data.manifest import Manifest
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.judge import final, looks, submission
from frozen.judge.contenders import Contenders
from frozen.judge.ensemble import assemble, fuse
from frozen.judge.portfolio import Portfolio, equal_weights
from frozen.params import Params
from frozen.refusal import Refused
from frozen.runner.untrusted import Finding
from frozen.scoring.prediction import Predictions
from frozen.training import shelf
from frozen.training.executor import Order, try_all

OWN_PAUSE = ["since_last", ["column", "user"]]


def submit(contenders: Contenders, chosen: Portfolio | None, params: Params, out: Path) -> final.Final:
    """Write submission.csv and the fitted models to `out`, and return the figures for final.json."""
    data, reference = contenders.data, params.finalize.reference
    fits = FinalFits(contenders, out.resolve() / "models")
    portfolio = fits.settle(chosen, params)

    models = {"final": fuse(data, portfolio, fits.predictions)}
    file = out / "submission.csv"
    submission.write(file, submission.header(data.manifest), data.ids("test"), models["final"]["test"].scores)

    digest = sha256_file(file)
    further_look = params.finalize.further_look
    look = looks.register(paths.home(), data.manifest.test_key, digest, further_look, beside=reference)
    number = look.number if look else None

    # Replaying a submission is free, so it must not be a way to score new models as its reference.
    may_score_reference = look is None or look.beside == reference
    if reference and may_score_reference and fits.predictions.keys() >= set(reference):
        valid = {name: fits.predictions[name]["valid"].scores for name in reference}
        blend = equal_weights(valid, data.truth("valid").group)
        models["reference"] = fuse(data, blend, fits.predictions)

    models |= final.rivals(contenders, final.visible_surfaces(data, number))
    models["trees"] = plain_trees(data, "valid") | (plain_trees(data, "test") if number else {})
    result = final.tabulate(data, models, portfolio, number, digest)
    result.dropped = fits.dropped
    result.findings = fits.findings_of(portfolio)
    result.notices = [*result.notices, *_pause_notices(result.findings, data.manifest)]
    return result


def _pause_notices(findings: list[Finding], manifest: Manifest) -> list[str]:
    """If rows are stamped at the action, the pause before one is the user's response time."""
    for finding in findings if manifest.time_is == "shown" else []:
        if json.dumps(OWN_PAUSE) in json.dumps(finding.expression):
            return [
                f"The model uses the pause before a row ({finding.text}). If rows are stamped when the user "
                "acts, that pause is not known when you rank: set `time_is: acted` in the spec."
            ]
    return []


class FinalFits:
    """Candidates fitted for the test window. No test label is read here."""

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
        data, runner = self._contenders.data, self._contenders.runner
        tried = self.predictions.keys() | self.dropped.keys()
        names = [name for name in dict.fromkeys(wanted) if name not in tried]
        orders = [Order(shelf.find(name), "test", self._states / f"{name}.bin") for name in names]

        for name, fit in zip(names, try_all(orders, data, runner), strict=True):
            if not isinstance(fit, Refused):
                valid = self._contenders.predict(name, data.surfaces("valid"))
                self.predictions[name] = valid | fit.predictions
                self._findings[name] = fit.findings
            elif fit.refusal.retry:
                reason = fit.refusal.reason
                raise AssayError(f"{name} {reason} on the test window: raise that limit in runner")
            else:
                self.dropped[name] = fit.refusal.reason

    def _keep_states_of(self, portfolio: Portfolio) -> None:
        for state in self._states.glob("*.bin"):
            if state.stem not in portfolio.members:
                state.unlink()
