"""Whether this machine can keep the promises that the runner's settings ask for."""

import tempfile
from pathlib import Path

from frozen import paths
from frozen.errors import AssayError
from frozen.params import Runner
from frozen.runner import jail


def check(runner: Runner) -> None:
    if runner.device == "cuda" and not Path("/dev/nvidiactl").exists():
        raise AssayError("runner.device is cuda, but this machine has no NVIDIA GPU")

    if jail.level() == jail.CONFINED:
        for private in (paths.home(), Path(tempfile.gettempdir())):
            jail.check_hidden(private)
    elif not runner.allow_unconfined:
        raise AssayError(
            "this machine cannot confine blocks (that needs Linux 6.2 with Landlock), and these are "
            "not the shipped ones. If you trust them, set runner.allow_unconfined: true"
        )
