"""The model that a name means: a run's, or one that was made by hand with `dvc exp run`."""

import json
import shutil
from pathlib import Path

from agent.record.ledger import NoSuchRun, open_run, readable_runs, recency
from agent.record.migrations import without_retired
from agent.shipping.fitting import fit_into
from agent.shipping.trained import Trained
from frozen import paths, privacy, scratch
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import resolve
from frozen.data.spec import saved_spec
from frozen.data.spec.fingerprint import fingerprint
from frozen.errors import AssayError
from frozen.files import read_yaml, sha256_json, write_json
from frozen.git import head
from frozen.guard import pins
from frozen.params import Params, Runner, parse_params
from frozen.records.final import Final
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.serving import training_profile
from frozen.training import candidate_store, dvc_experiments
from frozen.training.dvc_experiments import DvcExperiment
from frozen.training.queue import Queue

WORKSPACE = "workspace"
"""DVC's name for the results that lie in the working tree."""
FITS = Path(".assay/fits")


def find(home: Path, name: str | None, own: Runner) -> Trained:
    """Return the run, or else the DVC experiment, with this name. With none, return the latest."""
    try:
        return Trained.of_run(home, open_run(home, name), own)
    except NoSuchRun:
        experiment = dvc_experiments.named(home, name) if name else None
        submitted = _submitted_with_a_run(home, name, experiment, own) if name else None
        if submitted:
            return submitted
        if experiment:
            chosen, params = experiment.read(paths.PORTFOLIO), without_retired(experiment.params())
            candidate_store.add(experiment.candidate())
            return _hand_made(home, experiment.name, json.loads(chosen), parse_params(params), own)
        if name not in (None, WORKSPACE) or not (home / paths.PORTFOLIO).exists():
            raise

    in_workspace = parse_params(without_retired(read_yaml(home / "params.yaml")))
    candidate_store.add(Candidate.from_blocks(home / "blocks", in_workspace.model))
    return _hand_made(home, WORKSPACE, json.loads((home / paths.PORTFOLIO).read_bytes()), in_workspace, own)


def _submitted_with_a_run(
    home: Path, name: str, experiment: DvcExperiment | None, own: Runner
) -> Trained | None:
    """Return the experiment as `assay submit --with` fitted and scored it, unless it has become another."""
    for ledger in sorted(readable_runs(home), key=lambda each: recency(each.folder), reverse=True):
        scored = ledger.finish.final.candidates.get(name) if ledger.finish else None
        if scored is None:
            continue
        chosen = json.loads(experiment.read(paths.PORTFOLIO)) if experiment else None
        if chosen is None or list(chosen["members"]) == [scored.candidate]:
            return Trained.of_run(home, ledger, own).of_candidate(name)
    return None


def _hand_made(
    home: Path, name: str, chosen: dict[str, object] | None, params: Params, own: Runner
) -> Trained:
    """Return an experiment's portfolio, fitted as a submission's is, once for each state of the log."""
    if chosen is None:
        raise AssayError(
            f"the experiment {name} has no portfolio: its candidate was refused, or clearly worse"
        )

    final = _submitted(home, chosen) if name == WORKSPACE else None
    portfolio = final.portfolio if final else Portfolio.model_validate(chosen)
    params = params.changed(runner=params.runner.placed_by(own))
    folder = _fitted(home, params, list(portfolio.members))
    return Trained(
        name=name,
        home=home,
        folder=folder,
        dataset=params.dataset,
        manifest=Manifest.model_validate_json((folder / "manifest.json").read_bytes()),
        portfolio=portfolio,
        runner=params.runner,
        pins=pins.digest(),
        commit=head(home),
        final=final if final and _is_of_this_log(home, params) else None,
    )


def _submitted(home: Path, chosen: dict[str, object]) -> Final | None:
    file = home / paths.FINAL / "final.json"
    written = json.loads(file.read_bytes()) if file.exists() else None
    return Final.model_validate(written) if written and written["portfolio"] == chosen else None


def _is_of_this_log(home: Path, params: Params) -> bool:
    return bool(json.loads((home / paths.SOURCE).read_bytes()) == fingerprint(resolve(params.dataset, home)))


def _fitted(home: Path, params: Params, members: list[str]) -> Path:
    spec = resolve(params.dataset, home)
    privacy.protect(home, spec.files())
    key = sha256_json([fingerprint(spec), members, params.runner.written(), pins.verify()])
    folder = (home / FITS / key[:16]).resolve()
    if (folder / "manifest.json").exists():
        return folder

    shutil.rmtree(folder, ignore_errors=True)
    with scratch.folder("fit") as place:
        manifest = freeze(spec, place)
        data = Dataset(place)
        candidates = map(candidate_store.find, members)
        fit_into(folder, candidates, data.history("test"), data.sides(), Queue(data, params.runner))
        if data.schema.feedback:
            training_profile.save_lead_in(data.lead_in("test"), folder / training_profile.FOLDER)

    saved_spec.save(spec, manifest, folder)
    write_json(folder / "manifest.json", manifest.model_dump(mode="json", exclude={"files"}))
    return folder
