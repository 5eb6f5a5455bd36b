"""Whether this machine can keep the promises that the runner's settings ask for."""

import tempfile
from pathlib import Path

from frozen import paths
from frozen.errors import AssayError
from frozen.params import Runner
from frozen.runner import jail


def check(runner: Runner, blocks: str = "these are not the shipped ones") -> None:
    if runner.device == "cuda" and not has_a_gpu():
        raise AssayError("runner.device is cuda, but this machine has no NVIDIA GPU")

    if jail.level() == jail.CONFINED:
        for private in (paths.home(), Path(tempfile.gettempdir())):
            jail.check_hidden(private)
    elif not runner.allow_unconfined:
        raise NoSandbox(blocks)


def has_a_gpu() -> bool:
    return Path("/dev/nvidiactl").exists()


class NoSandbox(AssayError):
    def __init__(self, why_it_matters: str) -> None:
        super().__init__(
            f"this machine cannot confine blocks, and {why_it_matters}. "
            "The sandbox needs Linux 5.13 or newer with "
            "Landlock, which macOS and gVisor containers lack. Run Assay in a Linux virtual machine or, "
            "if you "
            "trust the code, set runner.allow_unconfined: true in params.yaml"
        )
