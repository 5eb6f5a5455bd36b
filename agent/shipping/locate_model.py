"""The model that a name means: a run's, or one that was made by hand with `dvc exp run`."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from agent.record.ledger import FILE, open_run
from agent.record.migrations import without_retired
from agent.shipping.fitting import fit_into
from agent.shipping.trained import Trained
from agent.workspace.git import git, git_bytes, head
from frozen import paths, privacy, scratch
from frozen.candidate import Candidate
from frozen.contracts import SIGNATURES
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import resolve
from frozen.data.spec import saved_spec
from frozen.data.spec.fingerprint import fingerprint
from frozen.errors import AssayError
from frozen.files import read_yaml, sha256_json, write_atomic, write_json
from frozen.guard import pins
from frozen.params import Params, Runner, parse_params
from frozen.records.final import Final
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.training import candidate_store
from frozen.training.queue import Queue

WORKSPACE = "workspace"
"""DVC's name for the results that lie in the working tree."""
FITS = Path(".assay/fits")


def find(home: Path, name: str | None, own: Runner) -> Trained:
    """Return the run, or else the DVC experiment, with this name. With none, return the latest."""
    try:
        ledger = open_run(home, name)
    except AssayError:
        is_damaged = (
            any(home.glob(f"runs/*/{FILE}")) if name is None else (home / "runs" / name / FILE).exists()
        )
        read = None if is_damaged else _files_of(home, name or WORKSPACE)
        if read is None:
            raise
        return _hand_made(home, name or WORKSPACE, read, own)
    return Trained.of_run(home, ledger, own)


def _files_of(home: Path, name: str) -> Callable[[Path], bytes] | None:
    """Return a reader of the files of the DVC experiment with this name."""
    if name == WORKSPACE:
        return (lambda file: (home / file).read_bytes()) if (home / paths.PORTFOLIO).exists() else None
    ref = next((ref for ref in _experiments(home) if ref.rpartition("/")[2] == name), None)
    return partial(_committed, home, ref) if ref else None


def _experiments(home: Path) -> list[str]:
    """Return the refs of DVC's experiments, the latest first."""
    return git(home, "for-each-ref", "--sort=-committerdate", "--format=%(refname)", "refs/exps").split()


def _committed(home: Path, ref: str, file: Path) -> bytes:
    return git_bytes(home, "cat-file", "blob", f"{ref}:{file.as_posix()}")


def _unpacked(read: Callable[[Path], bytes]) -> tuple[Params, Candidate]:
    """Return an experiment's params, and its own candidate."""
    with scratch.folder("experiment") as folder:
        for file in (Path("params.yaml"), *(Path("blocks", f"{name}.py") for name in SIGNATURES)):
            write_atomic(folder / file, read(file))
        params = parse_params(without_retired(read_yaml(folder / "params.yaml")))
        return params, Candidate.from_blocks(folder / "blocks", params.model)


def _shelve(home: Path, members: set[str], own: Candidate) -> None:
    """Put on the shelf any member that only git still has, as after `dvc exp pull`."""
    missing = {name for name in members if not candidate_store.has(name)}
    if own.hash in missing:
        candidate_store.add(own)
    for ref in _experiments(home):
        if all(map(candidate_store.has, missing)):
            return
        with suppress(AssayError):  # DVC keeps other things among its refs
            _, candidate = _unpacked(partial(_committed, home, ref))
            if candidate.hash in missing:
                candidate_store.add(candidate)


def _hand_made(home: Path, name: str, read: Callable[[Path], bytes], own: Runner) -> Trained:
    """Return an experiment's portfolio, fitted as a submission's is, once for each state of the log."""
    chosen = json.loads(read(paths.PORTFOLIO))
    if chosen is None:
        raise AssayError(
            f"the experiment {name} has no portfolio: its candidate was refused, or clearly worse"
        )
    params, candidate = _unpacked(read)

    final = _submitted(home, chosen) if name == WORKSPACE else None
    portfolio = final.portfolio if final else Portfolio.model_validate(chosen)
    params = params.changed(runner=params.runner.placed_by(own))
    _shelve(home, set(portfolio.members), candidate)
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

    saved_spec.save(spec, manifest, folder)
    write_json(folder / "manifest.json", manifest.model_dump(mode="json", exclude={"files"}))
    return folder
