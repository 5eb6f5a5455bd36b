import subprocess
import sys

import pytest

from frozen import scratch
from frozen.paths import CODE

HOLD = """
import sys, pathlib
from frozen import scratch
with scratch.folder("job", pathlib.Path(sys.argv[1])) as folder:
    (folder / "rows").write_text("private")
    print(flush=True)
    sys.stdin.read()
"""


def test_the_next_folder_removes_a_killed_process_s_and_leaves_a_live_one_and_the_users(tmp_path):
    (tmp_path / "assay-notes").mkdir()
    (tmp_path / "assay-notes/rows").write_text("mine")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], cwd=CODE, **pipes) as holder:
        holder.stdout.readline()
        with scratch.folder("next", tmp_path):
            assert len([*tmp_path.rglob("rows")]) == 2
        holder.kill()

    with scratch.folder("next", tmp_path):
        assert [*tmp_path.rglob("rows")] == [tmp_path / "assay-notes/rows"]
    assert [*tmp_path.iterdir()] == [tmp_path / "assay-notes"]


def test_a_folder_stays_if_its_replacement_fails_at_any_point(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/old").touch()
    with pytest.raises(KeyboardInterrupt), scratch.replacing(tmp_path / "model") as draft:
        draft.mkdir()
        raise KeyboardInterrupt
    # With no draft, the old folder has been set aside by the time that the last step fails.
    with pytest.raises(FileNotFoundError), scratch.replacing(tmp_path / "model"):
        pass
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "model", tmp_path / "model/old"]
