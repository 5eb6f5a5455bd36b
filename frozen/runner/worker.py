"""The worker: `python worker.py JOB.json`, started with none of the user's environment.

It imports the heavy libraries once and touches neither data nor blocks. Each step of the job then
runs in a fork, confined to that step's own inputs. So fitting never sees the rows to score, and one
scoring step knows nothing of another.
"""

import contextlib
import gc
import importlib
import json
import os
import resource
import sys
import traceback
import types
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:  # at run time, `frozen` is on the path only once the worker has put it there
    from frozen.runner.plan import JobPlan, StepPlan

HARNESS_FAULT = 70


def main(job_file: str) -> int:
    """Return 0, 1 for a failed step, 128 plus the signal that killed one, or HARNESS_FAULT."""
    content = json.loads(Path(job_file).read_bytes())
    steps: list[StepPlan] = content.pop("steps")
    job: JobPlan = content
    try:
        _import_libraries(job["libraries"])
    except Exception:
        traceback.print_exc()
        return HARNESS_FAULT

    for step in steps:
        code = _run_in_fork(job, step)
        if code:
            return code
    return 0


def _run_in_fork(job: "JobPlan", step: "StepPlan") -> int:
    from frozen.runner.plan import is_scoring

    # The fork reports through the pipe before any block runs, so no block can fake a fault of the harness.
    ready, signal_ready = os.pipe()
    child = os.fork()
    if child == 0:
        _be_the_fork(job, step, ready, signal_ready)

    os.close(signal_ready)
    entered = os.read(ready, 1)
    os.close(ready)
    _, status = os.waitpid(child, 0)
    code = os.waitstatus_to_exitcode(status)

    if not entered:
        return HARNESS_FAULT
    if code < 0:
        return 128 - code
    if code > 0:
        return 1
    if is_scoring(step):
        return 0

    # Later steps are allowed to read the state, so a link would open its target to them.
    state = Path(step["scratch"], "state.bin")
    return 0 if state.is_file() and not state.is_symlink() else 1


def _be_the_fork(job: "JobPlan", step: "StepPlan", ready: int, signal_ready: int) -> NoReturn:
    from frozen.runner import steps

    try:
        os.close(ready)
        _enter(job, step)
        os.write(signal_ready, b"!")
        os.close(signal_ready)

        code = steps.perform(job, step)
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(code)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _import_libraries(names: list[str]) -> None:
    gc.disable()
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    importlib.import_module("frozen.runner.jail").die_with_parent()
    for name in ("frozen.runner.steps", *names):
        importlib.import_module(name)
    del sys.path[0]

    torch = sys.modules.get("torch")
    if torch:
        # Optimisers import torch's compiler only to switch it off, which takes as long as importing
        # torch. Nothing can be compiled in here, so they get a stand-in.
        compiler = types.ModuleType("torch._dynamo")
        vars(compiler).update(disable=lambda function, *_, **__: function, graph_break=lambda: None)
        sys.modules["torch._dynamo"] = compiler
        vars(torch)["_dynamo"] = compiler

    gc.freeze()  # or each fork's first collection would copy every page
    gc.enable()


def _enter(job: "JobPlan", step: "StepPlan") -> None:
    from frozen.runner import jail

    jail.die_with_parent()
    os.chdir(step["scratch"])
    os.environ["HOME"] = os.environ["TMPDIR"] = step["scratch"]

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: job["memory"]}
    if job["device"] == "cpu" and sys.platform == "linux":
        # A backstop for growth faster than the watchdog. It counts reserved memory too, hence the slack.
        limits[resource.RLIMIT_DATA] = 2 * job["memory"] + (2 << 30)
    for which, limit in limits.items():
        _, hard = resource.getrlimit(which)
        allowed = limit if hard < 0 else min(limit, hard)
        resource.setrlimit(which, (allowed, allowed))

    if job["landlock"]:
        inputs = [Path(str(path)) for path in step["inputs"].values()]
        jail.confine(inputs, Path(step["scratch"]), job["device"] == "cuda", job["landlock"])


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))
