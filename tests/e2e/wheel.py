"""Assay as a wheel, in an environment of its own."""

import site
import subprocess
import sys

from frozen.paths import CODE


def install(folder):
    """The wheel, and the environment's bin/."""

    def run(*command):
        done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    run("pip", "wheel", "--no-deps", CODE)
    [wheel] = folder.glob("*.whl")
    run("venv", "--without-pip", "env")
    # The new environment borrows the dependencies, which take minutes to install, but not Assay.
    [packages] = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    run("pip", "--python", "env/bin/python", "install", "--no-deps", "-I", wheel)
    return wheel, folder / "env/bin"
