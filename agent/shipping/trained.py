"""A fitted portfolio and what is known of it, whether a run made it or a person did."""

from dataclasses import dataclass, replace
from pathlib import Path

from agent.record.ledger import Ledger
from agent.workspace.outputs import Output
from frozen.candidate import Candidate
from frozen.data.presets.presets import resolve
from frozen.data.spec import saved_spec
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError
from frozen.params import Runner
from frozen.records.decision import decide
from frozen.records.final import Final
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio


@dataclass(frozen=True)
class Trained:
    name: str
    home: Path
    folder: Path
    """It holds models/, candidates/, serving/ and the kept spec."""
    dataset: str
    manifest: Manifest
    portfolio: Portfolio
    runner: Runner
    pins: str
    commit: str
    final: Final | None = None
    ledger: Ledger | None = None

    @classmethod
    def of_run(cls, home: Path, ledger: Ledger, own: Runner) -> "Trained":
        start, finish = ledger.start, ledger.finish
        if not finish:
            cure = (
                "sealed: `assay submit` fits its portfolio"
                if ledger.stop
                else "unfinished: `assay run` resumes it"
            )
            raise AssayError(f"the run {start.name} is {cure}")
        for name in finish.final.portfolio.members:
            state = ledger.folder / "models" / f"{name}.bin"
            if not state.exists():
                raise AssayError(
                    f"{state} is missing. `dvc pull` brings a colleague's models. A published run has none, "
                    "so run it here first"
                )

        return cls(
            name=start.name,
            home=home,
            folder=ledger.folder.resolve(),
            dataset=start.dataset,
            manifest=start.manifest,
            portfolio=finish.final.portfolio,
            runner=finish.settings.runner.placed_by(own),
            pins=start.pins,
            commit=start.commit,
            final=finish.final,
            ledger=ledger,
        )

    def of_candidate(self, name: str) -> "Trained":
        """Return one of the experiments that were scored beside this run's portfolio, alone."""
        assert self.final
        final = self.final.of_candidate(name)
        final.decision = decide(final, self.manifest.ranking)
        return replace(self, name=name, portfolio=final.portfolio, final=final, ledger=None)

    def candidate(self, name: str) -> Candidate:
        return Candidate.load(self.folder / "candidates" / name)

    @property
    def spec(self) -> Spec:
        """As the model was made with it. Assay 0.1.0 kept none, so its runs get today's."""
        return saved_spec.load(self.folder) or resolve(self.dataset, self.home)

    def output(self, path: Path, *also_reads: Path) -> Output:
        """Return the place for something that is made from this model."""
        as_made = saved_spec.load(self.folder) or self.todays_spec()
        return Output(
            self.home, path, self.dataset, [*(as_made.table_paths() if as_made else []), *also_reads]
        )

    def todays_spec(self) -> Spec | None:
        """Return the user's spec as it is now, unless it cannot be read or has become another data set's."""
        try:
            spec = resolve(self.dataset, self.home)
        except AssayError:
            return None
        return spec if spec.name == self.manifest.name else None
