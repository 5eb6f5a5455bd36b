"""A person sees their own blocks' prints and errors, and nothing that is stored has them."""

import subprocess
import sys

import pytest

from tests.candidates import candidate
from tests.e2e.workspaces import ENVIRONMENT, call, make

pytestmark = pytest.mark.slow

CRASH = 'raise ValueError(f"rate {rate.iloc[0]:.6f}\\nand a second line")'
NOTEBOOK = """
import assay
history, rows, ctx = assay.sample()
for formula in ("count(user)", "rate(item)"):
    on_history = ctx.formulas({"mine": formula})
from blocks.build_features import build_features
assert len(build_features(history, ctx).transform(rows)["score"]) == len(rows["mine"]) and "label" not in rows
assert history["time"].max() < rows["time"].min() and len(on_history["mine"]) == len(history)
print(len(history), "rows")
"""


def test_prints_breakpoints_and_tracebacks_reach_the_terminal_alone(tmp_path):
    home = make(
        tmp_path / "home", blocks=candidate(fit=f"print('hello', len(history))\nbreakpoint()\n{CRASH}")
    )
    tried = subprocess.run(
        ["assay", "try"],
        cwd=home,
        env=ENVIRONMENT,
        input="p 6 * 7 + len(train)\ncontinue\n",
        capture_output=True,
        text=True,
    )
    assert tried.returncode == 1 and "hello" in tried.stdout and "(Pdb) 42" in tried.stdout
    assert 'File "blocks/build_features.py"' in tried.stderr and "and a second line" in tried.stderr

    candidate(fit=CRASH).write_blocks(home / "blocks")
    guard = subprocess.run(
        ["dvc", "repro", "guard"], cwd=home, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert "ValueError: rate 0." in guard.stdout and "and a second line" in guard.stdout
    assert "ValueError: rate #" in (home / "out/guard.json").read_text()

    candidate().write_blocks(home / "blocks")
    assert call(home, sys.executable, "-c", NOTEBOOK).split()[0] == tried.stdout.split()[1]
