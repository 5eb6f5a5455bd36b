"""A private copy of the workspace in which the agent edits files and calls DVC.

The user's HEAD and working tree are never touched. The lab shares their DVC cache and hands each
experiment's ref back, so that it shows in their `dvc exp show`. It holds nothing worth keeping, and
is built afresh at every start: that is all the clean-up that a crash needs.
"""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import Any

import psutil
from pydantic import TypeAdapter

from agent import workspace
from agent.git import ensure_identity, git, head
from frozen import paths
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.params import dump_params
from frozen.scoring.final import Final
from frozen.scoring.judgement import Judgement
from frozen.scoring.portfolio import Portfolio
from frozen.stage import ERROR_PREFIX

MARK = "ASSAY_LAB"


class Lab:
    def __init__(self, home: Path, on_stage: Callable[[str], None], *, record: bool = True) -> None:
        """Without `record` there is no git, no experiment and no cache: everything is recomputed."""
        self.home, self.on_stage, self.record = home, on_stage, record
        self.folder, self.log = home / ".assay/lab", home / ".assay/dvc.log"
        self._kill_leftovers()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.log.unlink(missing_ok=True)
        if record:
            commit = head(home)
            git(self.folder, "clone", "--quiet", "--shared", "--no-checkout", home, ".")
            git(self.folder, "checkout", "--quiet", "-B", "lab", commit)
            ensure_identity(self.folder)
        workspace.copy(paths.CODE, self.folder, workspace.PIPELINE)
        (self.folder / ".dvc/tmp/jobs").mkdir(parents=True)
        settings = f"[core]\nsite_cache_dir = tmp/site\nno_scm = {not record}\n"
        (self.folder / ".dvc/config.local").write_text(settings + f'[cache]\ndir = "{self.cache}"\n')
        if record:
            git(self.folder, "add", "--all", "frozen", "stages")

    def prepare(self, params: dict[str, Any]) -> None:
        """Run as far as the baseline."""
        (self.folder / "params.yaml").write_text(dump_params(params), "utf-8")
        self._dvc("repro", "baseline")

    def run(self, name: str, candidate: Candidate, params: dict[str, Any]) -> None:
        self.write(candidate, params)
        if self.record:
            self._dvc("exp", "run", "--name", name)
            self.publish(name)
        else:
            self._dvc("repro", "--no-run-cache")

    def write(self, candidate: Candidate, params: dict[str, Any]) -> None:
        candidate.write_blocks(self.folder / "blocks")
        (self.folder / "params.yaml").write_text(dump_params(params), "utf-8")

    def publish(self, name: str) -> None:
        ref = git(self.folder, "for-each-ref", "--format=%(refname)", f"refs/exps/*/*/{name}")
        if not ref:
            raise AssayError(f"DVC did not record the experiment {name}; see {self.log}")
        stale_lock = git(self.home, "rev-parse", "--git-path", f"{ref}.lock")  # left if git was killed here
        (self.home / stale_lock).unlink(missing_ok=True)
        quietly = ("--quiet", "--no-write-fetch-head", "--no-auto-gc")
        git(self.home, "fetch", *quietly, self.folder, f"+{ref}:{ref}")

    def judgement(self) -> Judgement:
        return Judgement.model_validate_json((self.folder / paths.JUDGEMENT).read_bytes())

    def portfolio(self) -> Portfolio | None:
        return TypeAdapter(Portfolio | None).validate_json((self.folder / paths.PORTFOLIO).read_bytes())

    def final(self) -> Final:
        return Final.model_validate_json((self.folder / paths.FINAL / "final.json").read_bytes())

    @property
    def cache(self) -> Path:
        from dvc.config import Config

        configured = Config(self.home / ".dvc")["cache"].get("dir") if self.record else None
        return Path(configured or self.home / ".dvc/cache")

    def _dvc(self, *arguments: str) -> None:
        environment = {key: value for key, value in os.environ.items() if not key.endswith("_API_KEY")} | {
            # Stages say `python`, which must be ours even if no environment is activated.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
            "ASSAY_HOME": str(self.home),
            "TMPDIR": str(self.folder / ".dvc/tmp/jobs"),
            MARK: str(self.folder),
        }
        command, errors = [sys.executable, "-m", "dvc", *arguments], []
        pipes: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT, "text": True}
        with (
            self.log.open("a", buffering=1, encoding="utf-8") as log,
            Popen(command, cwd=self.folder, env=environment, **pipes) as dvc,
        ):
            try:
                for line in dvc.stdout or ():
                    log.write(line)
                    if running := re.match(r"Running stage '(\w+)'", line):
                        self.on_stage(running[1])
                    if line.startswith((ERROR_PREFIX, "ERROR: ")):
                        errors.append(line.strip())
            except BaseException:
                self._kill_leftovers()
                raise
        if dvc.returncode:
            first = errors[0] if errors else f"DVC ended with status {dvc.returncode}"
            ours = first.startswith(ERROR_PREFIX)
            raise AssayError(first.removeprefix(ERROR_PREFIX) if ours else f"{first}; see {self.log}")

    def _kill_leftovers(self) -> None:
        """DVC and its stages outlive an agent that was killed, and would go on writing here."""
        found = psutil.process_iter(["environ"])
        ours = [p for p in found if (p.info["environ"] or {}).get(MARK) == str(self.folder)]
        for process in ours:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(ours, timeout=2)
