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
Ends = tuple[int, ...]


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
        code = _run(job, step)
        if code:
            return code
    return 0


def _run(job: "JobPlan", step: "StepPlan") -> int:
    from frozen.runner.plan import is_scoring

    if "relay" in step:
        # This process never holds a row, or its later forks would inherit it.
        (rows_in, rows_out), (scores_in, scores_out) = os.pipe(), os.pipe()
        scorer, relay = (rows_in, scores_out), (scores_in, rows_out)
        forks = [_fork(job, step, scorer, relay), _fork(job, step["relay"], relay, scorer)]
        for end in (*scorer, *relay):
            os.close(end)
    else:
        forks = [_fork(job, step)]

    code = next(filter(None, [_wait(*each) for each in forks]), 0)
    if code or is_scoring(step):
        return code

    # Later steps are allowed to read the state, so a link would open its target to them.
    state = Path(step["scratch"], "state.bin")
    return 0 if state.is_file() and not state.is_symlink() else 1


def _fork(job: "JobPlan", step: "StepPlan", pipes: Ends = (), closed: Ends = ()) -> tuple[int, bool]:
    """Return the fork's id, and whether it was confined."""
    # The fork reports through the pipe before any block runs, so no block can fake a fault of the harness.
    ready, signal_ready = os.pipe()
    child = os.fork()
    if child == 0:
        _be_the_fork(job, step, signal_ready, pipes, (ready, *closed))

    os.close(signal_ready)
    entered = os.read(ready, 1)
    os.close(ready)
    return child, bool(entered)


def _wait(child: int, has_entered: bool) -> int:
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not has_entered:
        return HARNESS_FAULT
    return 128 - code if code < 0 else min(code, 1)


def _be_the_fork(job: "JobPlan", step: "StepPlan", signal_ready: int, pipes: Ends, closed: Ends) -> NoReturn:
    from frozen.runner import steps

    try:
        for end in closed:
            os.close(end)
        _enter(job, step)
        os.write(signal_ready, b"!")
        os.close(signal_ready)

        code = steps.perform(
            job, step, (os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb")) if pipes else None
        )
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
