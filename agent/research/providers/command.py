"""Any program as a provider: one JSON request on stdin, the reply on stdout. It is not sandboxed."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from agent.record.calls import Reply
from agent.research.providers.contract import CallLimits, Outage, Schema, estimate_usage, reply_of
from agent.research.providers.keys import redact
from agent.research.providers.retry import Transient, retry
from frozen import scratch
from frozen.errors import AssayError


class Command:
    def __init__(self, command: str, model: str | None, limits: CallLimits) -> None:
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise AssayError(f"--command cannot be split into words: {error}.") from None
        if not words:
            raise AssayError("--provider command needs --command, the program to run.")
        self.argv = [_absolute_if_a_file(word) for word in words]
        self.model = model or Path(words[0]).name
        self.limits = limits

    def check(self) -> None:
        if shutil.which(self.argv[0]) is None:
            raise AssayError(f"--command: {redact(self.argv[0])} was not found or is not executable.")

    def complete(self, prompt: str, schema: Schema) -> Reply:
        return retry(lambda: self._attempt(prompt, schema), self.limits)

    def _attempt(self, prompt: str, schema: Schema) -> Reply:
        # Files rather than pipes, which a child that outlives the program would hold open.
        with scratch.folder("streams") as streams, scratch.folder("command") as empty:
            stdin, stdout, stderr = (streams / name for name in ("stdin", "stdout", "stderr"))
            stdin.write_text(json.dumps({"prompt": prompt, "schema": schema}) + "\n")
            status = self._run(empty, stdin, stdout, stderr)
            text, errors = (path.read_text("utf-8", errors="replace") for path in (stdout, stderr))
        if status != 0:
            raise Transient(f"The command exited with status {status}: {redact(errors or text)[-400:]}")
        return reply_of(text, self.model, estimate_usage(prompt, schema, text), None, estimated=True)

    def _run(self, folder: Path, stdin: Path, stdout: Path, stderr: Path) -> int:
        with stdin.open("rb") as source, stdout.open("wb") as out, stderr.open("wb") as err:
            try:
                process = subprocess.Popen(
                    self.argv, cwd=folder, stdin=source, stdout=out, stderr=err, start_new_session=True
                )
            except OSError as error:
                raise AssayError(f"--command cannot be started: {redact(str(error))}") from None
        try:
            return process.wait(self.limits.timeout)
        except subprocess.TimeoutExpired:
            # Not retried: it may be waiting for a login, and each attempt would cost the whole timeout.
            raise Outage(f"The command gave no reply in {self.limits.timeout:g} s and was killed.") from None
        finally:
            _kill_tree(process)


def _absolute_if_a_file(word: str) -> str:
    """Return a file's name as an absolute path, because the program starts in another folder."""
    with suppress(OSError):  # an inline script is too long to be a file's name
        if Path(word).is_file():
            return str(Path(word).absolute())
    return word


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill the process's group, which holds its orphans, and any descendant that has left the group."""
    descendants = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
    process.wait()
