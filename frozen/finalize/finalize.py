"""Fit the portfolio for the test window, write the submission, and take the one look."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from frozen import paths, scratch
from frozen.baselines.trees import for_the_result
from frozen.contracts import Array, Finding
from frozen.data.dataset import ablation
from frozen.files import sha256_file, write_json
from frozen.finalize import measure, submission, without_suspects
from frozen.finalize.explain import explain
from frozen.finalize.fit import FinalFits
from frozen.judge.compare import jumps, lift
from frozen.judge.looks import looks
from frozen.judge.portfolio.ensemble import fuse
from frozen.judge.portfolio.weights import equal_weights
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, Params
from frozen.records import decision, insights
from frozen.records.final import Figures, Final
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.refusal import Refused
from frozen.scoring.prediction import Predictions
from frozen.training import candidate_store

OWN_PAUSE = ["since_last", ["column", "user"]]


def submit(contenders: Contenders, chosen: Portfolio | None, params: Params, out: Path) -> Final:
    """Write submission.csv, the fitted models and the insights to `out`. Returns final.json's figures."""
    data, reference = contenders.data, params.finalize.reference
    states = out.resolve() / "models"
    fits = FinalFits(contenders, states)
    with ThreadPoolExecutor(1) as meanwhile:
        trees = meanwhile.submit(for_the_result, data)
        portfolio = fits.settle(chosen, params)
    findings = fits.findings_of(portfolio)
    suspects, doubts = _doubts(contenders, portfolio, findings, params.judge.max_jump)

    models = {"final": fuse(data, portfolio, fits.predictions)}
    file = out / "submission.csv"
    submission.write(file, submission.header(data.manifest), data.ids("test"), models["final"]["test"].scores)

    digest = sha256_file(file)
    look, overlap = looks.register(paths.home(), data, digest, params.finalize.further_look, beside=reference)
    number = look.number if look else None
    if overlap.left_out:
        seen = [data.identities(surface)[rows] for surface, rows in overlap.left_out.items()]
        np.save(out / looks.SEEN_FILE, np.concatenate(seen))

    # Replaying a submission is free, so it must not be a way to score new models as its reference.
    may_score_reference = look is None or look.beside == reference
    if reference and may_score_reference and fits.predictions.keys() >= set(reference):
        valid = {name: fits.predictions[name]["valid"].scores for name in reference}
        blend = equal_weights(valid, data.truth("valid").group)
        models["reference"] = fuse(data, blend, fits.predictions)

    models |= measure.rivals(contenders, measure.visible_surfaces(data, number))
    models["trees"] = trees.result()
    result = measure.tabulate(data, models, portfolio, number, digest, overlap.kept)
    result.dropped, result.findings, result.seen_before = fits.dropped, findings, round(overlap.share, 6)
    result.notices = [*result.notices, *doubts, *overlap.notices()]
    result.suspects = list(dict.fromkeys(map(data.manifest.header, suspects)))

    if look:
        _add_business(result, contenders, models, overlap.kept)
    if look and suspects:
        models = _add_without(result, suspects, contenders, overlap.kept) or models
    leading = result.without_suspects or result
    result.notices += _guardrail_notices(
        portfolio, decision.harmed(leading.guardrails, data.manifest.ranking)
    )
    result.decision = decision.decide(result, data.manifest.ranking)

    explained = result.model_copy(update=dict(leading))
    write_json(out / insights.FILE, explain(data, explained, models, overlap.kept, states, params.runner))
    return result


def _guardrail_notices(portfolio: Portfolio, harmed_on_test: list[str]) -> list[str]:
    notices = [
        f"Every candidate clearly harms the guardrail {name!r} before the test, so the best blend was kept."
        for name in portfolio.harms
    ]
    return notices + [
        f"On the test window, the model clearly harms the guardrail {name!r}." for name in harmed_on_test
    ]


def _add_business(
    figures: Figures, contenders: Contenders, models: dict[str, Predictions], kept: dict[str, Array]
) -> None:
    on_test = {"test": models["final"]["test"]}
    figures.lift = lift.lifts(contenders, on_test, kept)
    figures.guardrails = lift.guardrails(contenders, on_test, kept)


def _add_without(
    result: Final, suspects: list[str], contenders: Contenders, kept: dict[str, Array]
) -> dict[str, Predictions] | None:
    """Add the figures without the suspects, and return the models behind them, or None if a member fails."""
    data, portfolio = contenders.data, result.portfolio
    with scratch.folder("without") as folder:
        contenders = without_suspects.baselines_without(suspects, contenders, folder)
        try:
            models = without_suspects.models_without(suspects, contenders, portfolio)
        except Refused as refused:
            result.notices.append(f"There is no result without the suspects: {refused.refusal.reason}")
            return None
        table = measure.tabulate(
            data, models, portfolio, result.look, result.submission, kept, is_chosen=False
        )
        _add_business(table, contenders, models, kept)

    result.without_suspects = Figures.model_validate(table.model_dump())
    result.without = dict.fromkeys(result.suspects, table.gains)
    return models


def _doubts(
    contenders: Contenders, portfolio: Portfolio, findings: list[Finding], max_jump: float | None
) -> tuple[list[str], list[str]]:
    """The suspect columns, and the notices on them that the data's audit has not given."""
    manifest = contenders.data.manifest
    suspects, notices = list(manifest.suspects), []

    carriers: set[str | None] = {*suspects, *manifest.trusted}
    for name in portfolio.members:
        jump = jumps.find(
            candidate_store.find(name), contenders.predict_one(name, "valid"), contenders, BASELINE, max_jump
        )
        if jump and jump.carrier not in carriers:
            carriers.add(jump.carrier)
            notices += jump.notices(manifest)
            suspects += [jump.carrier] if jump.carrier else []

    on_pause = _pause_notices(findings, manifest)
    return list(dict.fromkeys(suspects + [ablation.CLOCK] * len(on_pause))), notices + on_pause


def _pause_notices(findings: list[Finding], manifest: Manifest) -> list[str]:
    """If rows are stamped at the action, the pause before one is the user's response time."""
    is_settled = manifest.time_is == "acted" or ablation.CLOCK in manifest.trusted
    for finding in [] if is_settled else findings:
        if json.dumps(OWN_PAUSE) in json.dumps(finding.expression):
            return [
                f"The model uses the pause before a row in {manifest.time_column!r} ({finding.text}). "
                "If rows are stamped when the user acts, that pause is not known when you rank: set "
                "`time_is: acted` in the spec."
            ]
    return []
