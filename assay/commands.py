"""Assay's commands in another process, since a workspace has its own copy of their code."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from assay.trees import workspace_tree

StrPath = str | os.PathLike[str]
ERROR_PREFIX = "assay: "
DEFAULT_WORKSPACE = "assay-workspace"


class AssayError(Exception):
    """A command's failure, with its message and its `exit_code`. After 75 the run can be resumed."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def find_workspace(given: StrPath | None, make: bool = False) -> Path:
    """Return the workspace that a folder is in. With `make`, a missing or empty folder becomes one.

    By default it is the current folder or, if that holds other things, `assay-workspace` in it.
    """
    folder = Path("." if given is None else given).resolve()
    is_free = not (folder.exists() and any(folder.iterdir()))
    if make and is_free:
        python(Path.cwd(), "-m", "assay", "init", str(folder))
    home = workspace_tree(folder)
    if home is None and given is None:
        return find_workspace(DEFAULT_WORKSPACE, make)
    if home is None:
        raise AssayError(f"{folder} is not in a workspace. Make one with `assay init DIR`")
    return home


def assay(home: Path, *words: str, echo: bool = False, **flags: object) -> str:
    """Run a command in the workspace, and return its output. Flags are keywords, and True is a bare flag."""
    options = []
    for name, value in flags.items():
        flag = f"--{name.strip('_').replace('_', '-')}"
        if value is not None and value is not False:
            options.append(flag if value is True else f"{flag}={value}")
    return python(home, "-m", "assay", *words, *options, echo=echo)


def as_json(home: Path, *words: str, **flags: Any) -> Any:
    return json.loads(assay(home, *words, "--json", **flags))


def python(folder: Path, *arguments: str, echo: bool = False) -> str:
    """Run Python in `folder`, and return its output. `echo` also prints it as it comes, for a notebook."""
    command, lines = [sys.executable, "-u", *arguments], []
    if echo:
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            for line in process.stdout or ():
                lines.append(line)
                print(line, end="", flush=True)
        done = subprocess.CompletedProcess(command, process.returncode, "".join(lines), "".join(lines[-20:]))
    else:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)

    if done.returncode:
        message = re.split(f"^{ERROR_PREFIX}", done.stderr, flags=re.MULTILINE)[-1]
        raise AssayError(message.strip(), done.returncode)
    return done.stdout
