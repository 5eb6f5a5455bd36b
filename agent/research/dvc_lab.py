"""A private copy of the workspace in which the agent edits files and calls DVC.

The user's HEAD and working tree are never touched. The lab shares their DVC cache and hands each
experiment's ref back, so that it shows in their `dvc exp show`. It holds nothing worth keeping, and
is built afresh at every start: that is all the clean-up that a crash needs.
"""

import contextlib
import os
import re
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import Popen
from typing import Any

import psutil
from filelock import FileLock
from pydantic import TypeAdapter

from agent import workspace
from frozen import dvc_files, forkserver, paths, scratch
from frozen.candidate import Candidate
from frozen.data.presets.presets import spec_file
from frozen.errors import ERROR_PREFIX, AssayError
from frozen.files import dump_yaml
from frozen.git import OTHER_REPOSITORY, SETTINGS, ensure_identity, git, head
from frozen.params import Params, Runner
from frozen.records import yardsticks
from frozen.records.final import Final
from frozen.records.judgement import Judgement
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.records.yardsticks import Yardsticks

MARK = "ASSAY_LAB"
LOCAL_CONFIG = """\
[core]
site_cache_dir = tmp/site
no_scm = {no_scm}
analytics = false
check_update = false
[cache]
dir = "{cache}"
type = "reflink,copy"
[hydra]
enabled = false
"""
"""It overrides the workspace's own .dvc/config."""
KEEP_TO_ITSELF = {"DVC_STUDIO_OFFLINE": "true", "DVC_EXP_AUTO_PUSH": "false", "DVC_NO_ANALYTICS": "true"}
"""After `dvc studio login`, DVC would post each experiment and push its outputs, which hold the log."""
DVC = Path(__file__).with_name("quick_dvc.py")
DVC_IMPORTS = (
    *("dvc.cli.parser", "dvc.repo.index", "dvc.repo.plots", "dvc.repo.reproduce", "dvc.repo.experiments.run"),
    *("dvc.repo.experiments.queue.celery", "dvc.repo.experiments.queue.workspace", "dvc.utils.strictyaml"),
    *("dulwich.porcelain", "networkx", "pygit2"),
)
"""What `dvc exp run` would import as it goes. If a later DVC lacks one, it is started afresh each time."""


@contextlib.contextmanager
def fork_servers() -> Iterator[str]:
    """Yield a folder for frozen/forkserver.py's servers, which end with this block. None start off Linux."""
    if sys.platform != "linux":
        yield ""
        return
    with scratch.folder("fork") as folder, FileLock(folder / forkserver.OWNER):
        yield str(folder)


@contextlib.contextmanager
def warm_workers() -> Iterator[None]:
    """Let the jobs of this process and of its children start from fork servers."""
    with fork_servers() as servers:
        before, os.environ[forkserver.VARIABLE] = os.environ.get(forkserver.VARIABLE, ""), servers
        try:
            yield
        finally:
            os.environ[forkserver.VARIABLE] = before


class DvcLab:
    def __init__(
        self,
        home: Path,
        on_stage: Callable[[str], None],
        *,
        record: bool = True,
        code: Path = paths.CODE,
        servers: str = "",
        number: int = 1,
    ) -> None:
        """Without `record` there is no git, no experiment and no cache: everything is recomputed.

        `code` holds the pinned files to run, which may be an earlier version's. `servers` is from
        `fork_servers`. Each experiment in flight needs a lab with a `number` of its own.
        """
        self.home = home
        self.on_stage = on_stage
        self.record = record
        self._servers = servers
        suffix = f"-{number}" if number > 1 else ""
        self.folder = home / f".assay/lab{suffix}"
        self.log = home / f".assay/dvc{suffix}.log"
        self._dvc_process: forkserver.Child | Popen[bytes] | None = None
        self._has_spec = False
        self._kept_source = self.folder / ".dvc/tmp/source.json"

        self._kill_leftovers()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.log.unlink(missing_ok=True)

        if record:
            commit = head(home)
            # The clone keeps these settings, because DVC reads git's configuration by itself.
            kept = [f"--config={key}={value}" for key, value in SETTINGS.items()]
            git(self.folder, "clone", "--quiet", "--shared", "--no-checkout", "--template=", *kept, home, ".")
            git(self.folder, "checkout", "--quiet", "-B", "lab", commit)
            ensure_identity(self.folder)
        workspace.copy(code, self.folder, workspace.PINNED)
        workspace.copy(paths.CODE, self.folder, ("blocks", "params.yaml", *workspace.SETTINGS))

        (self.folder / ".dvc/tmp/jobs").mkdir(parents=True)
        (self.folder / ".dvc/config.local").write_text(
            LOCAL_CONFIG.format(no_scm=not record, cache=self.cache)
        )
        if record:
            git(self.folder, "add", "--all", "frozen", "stages")

    def prepare(self, dataset: str, frozen_copy: Path | None = None, runner: Runner | None = None) -> None:
        """Run as far as the baseline. Every later run here keeps to the data that this froze or got."""
        if frozen_copy:
            self._kept_source = frozen_copy / paths.SOURCE.name
        self._write_params({"dataset": dataset} | ({"runner": runner.written()} if runner else {}))
        self._dvc("repro", "baseline")
        if not frozen_copy:
            shutil.copy(self.folder / paths.SOURCE, self._kept_source)

    def follow(self, prepared: "DvcLab") -> None:
        """Keep to the data that another lab froze. DVC's cache has its stages."""
        self._kept_source = prepared._kept_source

    def stop(self) -> None:
        """End any experiment that is running, from another thread."""
        if self._dvc_process:
            self._kill_dvc()

    def run(self, name: str, candidate: Candidate, params: Params) -> None:
        self.write(candidate, params.written())
        self.run_as_written(name)

    def run_as_written(self, name: str) -> None:
        if self.record:
            self._dvc("exp", "run", "--name", name, "dvc.yaml")  # or it would check out every run's files
            self.publish(name)
        else:
            self._dvc("repro", "--no-run-cache")

    def write(self, candidate: Candidate, params: dict[str, Any]) -> None:
        for file in self.folder.glob("blocks/*.py"):
            if file.name != "__init__.py":
                file.unlink()
        candidate.write_blocks(self.folder / "blocks")
        self._write_params(params)
        if self.record:  # DVC commits only the files that git knows
            git(self.folder, "add", "--all", "blocks")

    def publish(self, name: str) -> None:
        ref = git(self.folder, "for-each-ref", "--format=%(refname)", f"refs/exps/*/*/{name}")
        if not ref:
            raise AssayError(f"DVC did not record the experiment {name}; see {self.log}")
        stale_lock = git(self.home, "rev-parse", "--git-path", f"{ref}.lock")  # left if git was killed here
        (self.home / stale_lock).unlink(missing_ok=True)
        quietly = ("--quiet", "--no-write-fetch-head", "--no-auto-gc")
        git(self.home, "fetch", *quietly, self.folder, f"+{ref}:{ref}")

    def manifest(self) -> Manifest:
        return Manifest.model_validate_json((self.folder / paths.DATASET / "manifest.json").read_bytes())

    def yardsticks(self) -> Yardsticks:
        return Yardsticks.model_validate_json((self.folder / paths.BASELINE / yardsticks.FILE).read_bytes())

    def judgement(self) -> Judgement:
        return Judgement.model_validate_json((self.folder / paths.JUDGEMENT).read_bytes())

    def portfolio(self) -> Portfolio | None:
        return TypeAdapter(Portfolio | None).validate_json((self.folder / paths.PORTFOLIO).read_bytes())

    def final(self) -> Final:
        return Final.model_validate_json((self.folder / paths.FINAL / "final.json").read_bytes())

    def copy_submission(self, folder: Path) -> None:
        shutil.copytree(self.folder / paths.FINAL, folder, dirs_exist_ok=True)

    @property
    def cache(self) -> Path:
        return dvc_files.cache_of(self.home) if self.record else self.home / ".dvc/cache"

    def _write_params(self, params: dict[str, Any]) -> None:
        (self.folder / "params.yaml").write_text(dump_yaml(params), "utf-8")
        if self.record and not self._has_spec:
            self._copy_spec(params["dataset"])
            self._has_spec = True

    def _copy_spec(self, dataset: str) -> None:
        """Copy the spec as it is now into the lab, if git tracks it, as DVC's own experiments do."""
        spec, home = spec_file(dataset, self.home), self.home.resolve()
        if spec and spec.resolve().is_relative_to(home):
            committed = self.folder / spec.resolve().relative_to(home)
            if committed.exists():
                shutil.copyfile(spec, committed)

    def _dvc(self, *arguments: str) -> None:
        errors = []
        reading, writing = os.pipe()
        with (
            self.log.open("a", buffering=1, encoding="utf-8") as log,
            os.fdopen(reading, encoding="utf-8") as lines,
        ):
            with os.fdopen(writing, "wb") as output, Path(os.devnull).open("rb") as nothing:
                self._dvc_process = dvc = self._start_dvc(arguments, nothing.fileno(), output.fileno())
            try:
                for line in lines:
                    log.write(line)
                    running = re.match(r"Running stage '(\w+)'", line)
                    if running:
                        self.on_stage(running[1])
                    if line.startswith((ERROR_PREFIX, "ERROR: ")):
                        errors.append(line.strip())
            except BaseException:
                self._kill_dvc()
                raise
            finally:
                status, self._dvc_process = dvc.wait(), None
                if isinstance(dvc, forkserver.Child):
                    dvc.close()

        if status:
            first = errors[0] if errors else f"DVC ended with status {status}"
            ours = first.startswith(ERROR_PREFIX)
            complaint = first.removeprefix(ERROR_PREFIX) if ours else f"{first}; see {self.log}"
            raise AssayError(scratch.full_disk(self.folder, self.cache) or complaint)

    def _start_dvc(
        self, arguments: tuple[str, ...], nothing: int, output: int
    ) -> forkserver.Child | Popen[bytes]:
        environment = {key: value for key, value in os.environ.items() if _is_passed_on(key)}
        nowhere = str(self.folder / ".dvc/tmp/no-config")
        environment |= KEEP_TO_ITSELF | {
            "DVC_GLOBAL_CONFIG_DIR": nowhere,
            "DVC_SYSTEM_CONFIG_DIR": nowhere,
            # Stages say `python`, which must be ours even if no environment is activated.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
            "ASSAY_HOME": str(self.home),
            "TMPDIR": str(self.folder / ".dvc/tmp/jobs"),
            MARK: str(self.folder),
            forkserver.VARIABLE: self._servers,
            paths.KEPT_SOURCE: str(self._kept_source) if self._kept_source.exists() else "",
        }
        words, streams = [str(DVC), *arguments], (nothing, output, output)
        child = forkserver.start(self._servers, DVC_IMPORTS, words, environment, streams, str(self.folder))
        return child or Popen(
            [sys.executable, "-P", *words],
            cwd=self.folder,
            env=environment,
            stdin=nothing,
            stdout=output,
            stderr=output,
        )

    def _kill_dvc(self) -> None:
        if isinstance(self._dvc_process, forkserver.Child):
            with contextlib.suppress(OSError):
                os.killpg(self._dvc_process.pid, signal.SIGKILL)
        self._kill_leftovers()

    def _kill_leftovers(self) -> None:
        """DVC and its stages outlive an agent that was killed, and would go on writing here."""
        ours = []
        for process in psutil.process_iter(["environ"]):
            environment = process.info["environ"] or {}
            if environment.get(MARK) == str(self.folder):
                ours.append(process)
        for process in ours:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(ours, timeout=2)


def _is_passed_on(variable: str) -> bool:
    is_secret = variable.endswith("_API_KEY")
    is_setting = variable.startswith(("DVC_", "STUDIO_")) or variable in OTHER_REPOSITORY
    return not (is_secret or is_setting)
