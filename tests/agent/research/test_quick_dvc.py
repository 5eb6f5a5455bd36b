"""The lab's `dvc` replaces a private name of DVC's. If that moves, this fails."""

import subprocess
import sys

from agent.research.dvc_lab import DVC, KEEP_TO_ITSELF
from frozen.files import read_yaml
from tests.e2e.workspaces import ENVIRONMENT

STAGES = "# A comment.\nstages:\n  copy: {cmd: cp a b, deps: [a], outs: [b]}\n"


def test_the_lock_goes_through_the_quick_writer_and_other_files_keep_their_comments(tmp_path):
    def dvc(*arguments):
        environment = (
            ENVIRONMENT | KEEP_TO_ITSELF | {"DVC_SITE_CACHE_DIR": str(tmp_path / "site"), "CI": "true"}
        )
        command = [sys.executable, "-P", DVC, *arguments]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    dvc("init", "--no-scm")
    (tmp_path / "a").write_text("a")
    (tmp_path / "dvc.yaml").write_text(STAGES)
    (tmp_path / "dvc.lock").write_text("schema: '2.0'\nstages: {}\n# DVC's own writer would keep this.\n")
    dvc("stage", "add", "--run", "--name", "again", "--outs", "c", "cp", "a", "c")

    assert "#" not in (tmp_path / "dvc.lock").read_text()
    assert read_yaml(tmp_path / "dvc.lock")["stages"]["again"]["cmd"] == "cp a c"
    assert (tmp_path / "dvc.yaml").read_text().startswith("# A comment.")
