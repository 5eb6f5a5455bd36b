import subprocess
import zipfile

import pytest

from frozen.version import VERSION
from tests.candidates import shop_log
from tests.e2e.wheel import install

pytestmark = pytest.mark.slow


def test_the_wheel_works_outside_the_checkout_with_no_git_identity_and_no_activation(tmp_path):
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}

    def run(*command, cwd=tmp_path, env=environment):
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    wheel, _ = install(tmp_path)
    assert {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()} == {
        "assay",
        f"assay-{VERSION}.dist-info",
    }

    shop_log().to_csv(tmp_path / "my log.csv", index=False)
    assay, home = tmp_path / "env/bin/assay", tmp_path / "my work"
    run(assay, "init", home, "--log", "my log.csv")
    assert "final portfolio" in run(assay, "run", "--max-experiments", "1", cwd=home)
    [final] = home.glob("runs/*/final.json")
    assert '"reference"' in final.read_text()
    assert "-final" in run(tmp_path / "env/bin/python", "-m", "dvc", "exp", "list", cwd=home)
