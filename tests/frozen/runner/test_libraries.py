"""What a worker needs from the installation: zone files, and torch without its compiler."""

import os
import struct
import subprocess
import sys

import pytest

from frozen.paths import CODE

AN_HOUR_AHEAD = (
    b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + struct.pack(">lBB", 3600, 0, 0) + b"OWN\0"
)
"""A zone file with one offset and no transitions."""


def printed_by(script, **environment):
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=CODE, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.sandbox
def test_zones_are_readable_wherever_this_python_keeps_them(tmp_path):
    for folder in ("zones", "scratch"):
        (tmp_path / folder).mkdir()
    (tmp_path / "zones/Own").write_bytes(AN_HOUR_AHEAD)
    script = f"""
import pathlib, zoneinfo
from frozen.runner import jail
jail.confine([], pathlib.Path({str(tmp_path / "scratch")!r}), False)
print(zoneinfo.ZoneInfo("Own").utcoffset(None))
"""
    assert printed_by(script, PYTHONTZPATH=str(tmp_path / "zones")) == ["1:00:00"]


def test_optimisers_step_with_the_stand_in_for_torchs_private_compiler():
    """It fails if torch asks the stand-in for more, and if torch no longer asks it for anything."""
    script = """
import sys
from frozen.runner import worker
worker._import_libraries(["torch"])
import torch

stand_in, calls = sys.modules["torch._dynamo"], []
disable = stand_in.disable
stand_in.disable = lambda *arguments, **options: calls.append(1) or disable(*arguments, **options)

for kind, options in [("Adam", {"fused": True}), ("AdamW", {}), ("Adagrad", {}), ("SGD", {})]:
    weight = torch.ones(1, requires_grad=True)
    optimiser = getattr(torch.optim, kind)([weight], 0.1, **options)
    optimiser.zero_grad()
    weight.sum().backward()
    optimiser.step()
    print(weight.item() < 1)
print(bool(calls), not any(name.startswith("torch._dynamo.") for name in sys.modules))
"""
    assert printed_by(script) == ["True"] * 6
