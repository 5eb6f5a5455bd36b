"""The pipeline's stages in this process, with no DVC and no sandbox, so that a study can afford many runs.

It takes shipped blocks alone, and skips the gates, which those pass.
"""

import dataclasses
from pathlib import Path

from frozen.baselines import baselines
from frozen.candidate import Candidate
from frozen.contracts import Context, Finding
from frozen.data.dataset import ablation
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError
from frozen.finalize.finalize import submit
from frozen.guard import pins
from frozen.judge.compare.judge import judge
from frozen.judge.portfolio.ensemble import assemble
from frozen.judge.predictions import Contenders
from frozen.params import Params, Runner
from frozen.records.final import Final
from frozen.records.judgement import Judgement
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.records.status import Status
from frozen.records.yardsticks import Yardsticks
from frozen.refusal import Refused
from frozen.runner import jail
from frozen.runner.blocks import Blocks
from frozen.scoring.prediction import Prediction, Predictions
from frozen.training.cache import Shares
from frozen.training.executor import Fitted, Order


class QuickLab:
    """A `Lab`. ASSAY_HOME must name `folder`, which takes the caches and the look."""

    def __init__(self, home: Path, folder: Path, spec: Spec, runner: Runner) -> None:
        self.home, self._folder = home, folder
        freeze(spec, folder / "frozen")
        self.data = Dataset(folder / "frozen")
        baselines.save_all(self.data, folder / "baseline")
        self.contenders = _QuickContenders(self.data, runner, folder / "baseline")

    def run(self, name: str, candidate: Candidate, params: Params) -> None:
        predictions, findings = self._predict(candidate)
        status = Status(candidate=candidate.hash, sandbox=jail.UNCONFINED, findings=findings)
        self._judgement = judge(candidate, predictions, status, self.contenders, params)
        if self._judgement.valid:
            self.contenders.add(candidate, predictions)

        names = {*params.ensemble.members, *[candidate.hash] * (self._judgement.transfer is not None)}
        self._portfolio = assemble(self.contenders, names, params)
        if params.finalize.submit:
            self._final = submit(self.contenders, self._portfolio, params, self._folder)

    def stop(self) -> None:
        """Its work is in this process, and ends with it."""

    def manifest(self) -> Manifest:
        return Manifest.model_validate_json(self.data.manifest.model_dump_json())

    def yardsticks(self) -> Yardsticks:
        measured = baselines.measure_yardsticks(self.data, self._folder / "baseline")
        return Yardsticks.model_validate(measured.model_dump())

    def judgement(self) -> Judgement:
        return Judgement.model_validate(self._judgement.model_dump())

    def portfolio(self) -> Portfolio | None:
        return Portfolio.model_validate(self._portfolio.model_dump()) if self._portfolio else None

    def final(self) -> Final:
        return Final.model_validate(self._final.model_dump())

    def copy_submission(self, folder: Path) -> None:
        """It is in the lab's own folder already."""

    def _predict(self, candidate: Candidate) -> tuple[Predictions, int]:
        fits = [self.contenders.fit_one(Order(candidate, window)) for window in ("valid", *self.data.folds)]
        return {name: each for fit in fits for name, each in fit.predictions.items()}, len(fits[0].findings)


class _QuickContenders(Contenders):
    def __init__(self, data: Dataset, runner: Runner, baselines: Path) -> None:
        super().__init__(data, runner, baselines)
        self._fits: dict[tuple[str, str, ablation.Without], Fitted] = {}

    def fit(self, orders: list[Order]) -> list[Fitted | Refused]:
        return [self.fit_one(order) for order in orders]

    def fit_one(self, order: Order) -> Fitted:
        key = order.candidate.hash, order.window, order.without
        if key not in self._fits:
            self._fits[key] = self._train(order)
        return self._fits[key]

    def _retrain(self, candidate: Candidate, surfaces: list[str]) -> Predictions:
        return {surface: self.fit_one(Order(candidate, surface)).predictions[surface] for surface in surfaces}

    def _train(self, order: Order) -> Fitted:
        candidate, window, without = order.candidate, order.window, order.without
        if not pins.is_shipped(candidate):
            raise AssayError("this study has no sandbox, so it runs only the library's pinned blocks")

        shares, schema = Shares(self.data, self.runner), ablation.schema(self.data.schema, without)
        ctx = Context(schema, candidate.params, shared=shares.get(candidate, window, without))
        history, _ = ablation.table(self.data.history(window), without)
        rows, places = ablation.table(self.data.rows(window), without)
        past, coming = (schema.mark(table.to_pandas()) for table in (history, rows))

        blocks, seeds = Blocks(candidate.blocks, ctx), list(range(self.runner.seeds))
        features = blocks.build_features(past)
        shares.put(candidate, window, ctx.shared, without)
        scores, _ = blocks.score(blocks.train(features, past, seeds), coming, seeds)

        findings = [Finding(**dataclasses.asdict(finding)) for finding in features.findings]
        return Fitted({window: Prediction(scores[:-1], scores[-1]).take(places)}, blocks.curve, findings, {})
