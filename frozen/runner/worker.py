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
from typing import Any

HARNESS_FAULT = 70


def main(job_file: str) -> int:
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from frozen.runner import jail

    jail.die_with_parent()
    job = json.loads(Path(job_file).read_bytes())
    _import_libraries(job["libraries"])
    del sys.path[0]

    for step in job.pop("steps"):
        ready, signal_ready = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.close(ready)
                _enter(job, step)
                os.write(signal_ready, b"!")
                os.close(signal_ready)
                code = sys.modules["frozen.runner.steps"].perform(job, step)
                with contextlib.suppress(OSError):
                    sys.stdout.flush()
                os._exit(code)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        os.close(signal_ready)
        entered = os.read(ready, 1)
        os.close(ready)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if not entered:
            return HARNESS_FAULT
        if code < 0:
            return 128 - code
        state = Path(step["scratch"], "state.bin")
        if code or not ("state" in step["inputs"] or (state.is_file() and not state.is_symlink())):
            return 1
    return 0


def _import_libraries(names: list[str]) -> None:
    gc.disable()
    for name in ("frozen.runner.steps", *names):
        importlib.import_module(name)
    if torch := sys.modules.get("torch"):
        # Optimisers import torch's compiler only to switch it off, which takes as long as importing
        # torch. Nothing can be compiled in here, so they get a stand-in.
        compiler = types.ModuleType("torch._dynamo")
        vars(compiler).update(disable=lambda function, *_, **__: function, graph_break=lambda: None)
        sys.modules["torch._dynamo"] = vars(torch)["_dynamo"] = compiler
    gc.freeze()  # or each fork's first collection would copy every page
    gc.enable()


def _enter(job: dict[str, Any], step: dict[str, Any]) -> None:
    from frozen.runner import jail

    jail.die_with_parent()
    os.chdir(step["scratch"])
    os.environ["HOME"] = os.environ["TMPDIR"] = step["scratch"]
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: job["memory"]}
    if job["device"] == "cpu" and sys.platform == "linux":
        # A backstop for growth faster than the watchdog. It counts reserved memory too, hence the slack.
        limits[resource.RLIMIT_DATA] = 2 * job["memory"] + (2 << 30)
    for which, limit in limits.items():
        hard = resource.getrlimit(which)[1]
        resource.setrlimit(which, (limit if hard < 0 else min(limit, hard),) * 2)
    if job["confine"]:
        jail.confine(map(Path, step["inputs"].values()), Path(step["scratch"]), job["device"] == "cuda")


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))
