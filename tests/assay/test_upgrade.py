"""`assay upgrade` on workspaces that Assay 0.1.0 made. tests/e2e/test_upgrade.py adds runs to them."""

import shutil
import sys
from pathlib import Path

import pytest
from dvc.config import Config

from agent import workspace
from agent.workspace import release
from assay import upgrade
from assay.merge import merge
from frozen.files import read_yaml
from frozen.git import git
from frozen.guard import pins
from frozen.paths import CODE
from frozen.version import VERSION
from tests.e2e.workspaces import call
from tests.released import unpack_release

pytestmark = pytest.mark.slow

MY_MODEL = """\
models:
  # My own.
  mine:
    about: Mine.
    blocks: {build_features: crosses, build_model: priors, build_loss: slopes, train: mine, infer: terms,
             combine: mean}
    params: {sessions: yes}
"""
MY_MOVE = """\
  - {name: mine-wider, "on": mine, params: {cross_sd: 1.0}, hypothesis: h, mechanism: m, gain: 0.1, cost: 1}
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    code = unpack_release(folder / "code")
    call(code, sys.executable, "-c", "import assay; assay.main()", "init", folder / "home")
    return folder


@pytest.fixture
def home(released, tmp_path):
    return shutil.copytree(released / "home", tmp_path / "home")


def contents(home):
    files = (path for path in home.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not {".git", ".assay"} & {*path.parts}}


def append(file, text):
    file.write_text(file.read_text() + text)


def test_the_record_of_the_first_release_is_true(released):
    assert release.ReleaseManifest.model_validate_json(
        upgrade.FIRST_RELEASE.read_bytes()
    ) == release.describe(released / "code")


def test_an_upgrade_is_one_commit_that_leaves_the_users_work_alone(home):
    assert call(home, "assay", "--version") == f"assay {VERSION}\nworkspace 0.1.0\n"
    append(home / "blocks/train.py", "# unstaged\n")
    append(home / "params.yaml", "# staged\n")
    git(home, "add", "params.yaml")
    (home / "agent/llm/mine.py").write_text("# untracked\n")
    (home / ".git/hooks/pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (home / ".git/hooks/pre-commit").chmod(0o755)
    status = git(home, "status", "--porcelain", "--untracked-files=all")

    assert "Upgraded" in call(home / "blocks", "assay", "upgrade")
    assert git(home, "rev-list", "--count", "HEAD") == "2"
    assert git(home, "status", "--porcelain", "--untracked-files=all") == status
    assert call(home, "assay", "--version") == f"assay {VERSION}\nworkspace {VERSION}\n"

    ours, theirs = release.describe(home).files, release.describe(CODE).files
    assert {name for name in ours | theirs if ours.get(name) != theirs.get(name)} <= {
        "agent/llm/mine.py",
        pins.MANIFEST,
    }
    assert pins.verify(home)
    assert "already has" in call(home, "assay", "upgrade")


@pytest.mark.parametrize("edit", ["", "[exp]\n    git_remote = mine\n"])
def test_an_upgraded_workspace_sends_nothing_after_a_studio_login(home, edit):
    append(home / ".dvc/config", edit)
    call(home, "assay", "upgrade")
    settings = Config(home / ".dvc")
    assert (settings["studio"]["offline"], settings["exp"]["auto_push"]) == (True, False)
    assert git(home, "status", "--porcelain") == ("M .dvc/config" if edit else "")


def test_the_users_models_and_moves_stay(home):
    library = home / release.LIBRARY
    library.write_text(library.read_text().replace("models:\n", MY_MODEL, 1) + MY_MOVE)
    shutil.copy(home / "agent/library/train/newton.py", home / "agent/library/train/mine.py")
    call(home, "assay", "upgrade")

    merged = release.entries(read_yaml(library))
    assert merged.pop("model mine")["params"] == {"sessions": True}
    assert merged.pop("move mine-wider")["on"] == "mine"
    assert merged == release.entries(read_yaml(CODE / release.LIBRARY))
    assert "# My own." in library.read_text()
    call(home, sys.executable, "-c", "from agent import library; library.adopt('mine')")


def test_an_edit_that_must_be_replaced_is_named_and_nothing_changes(home):
    append(home / "agent/loop.py", "# mine\n")
    (home / "stages/judge.py").unlink()
    git(home, "commit", "--all", "--message", "My edits")
    before = contents(home), git(home, "rev-parse", "HEAD")
    assert "agent/loop.py, stages/judge.py" in call(home, "assay", "upgrade", status=2)
    assert (contents(home), git(home, "rev-parse", "HEAD")) == before


def test_the_users_own_pinned_file_stays_pinned_once_it_is_committed(home):
    (home / "frozen/mine.py").write_text("# mine\n")
    call(home, "assay", "pin")
    assert "not committed" in call(home, "assay", "upgrade", status=2)
    git(home, "add", "--all")
    git(home, "commit", "--message", "Mine")
    call(home, "assay", "upgrade")
    assert pins.verify(home) and "frozen/mine.py" in pins.read(home)["files"]


@pytest.mark.parametrize("files_written", [0, 40, None])
def test_an_upgrade_that_was_cut_short_can_be_run_again(home, tmp_path, monkeypatch, files_written):
    append(home / release.LIBRARY, MY_MOVE)
    calm = shutil.copytree(home, tmp_path / "calm")
    upgrade.upgrade(calm)

    def cut_short(folder, changes):
        apply(folder, dict(list(changes.items())[:files_written]))
        raise KeyboardInterrupt

    apply = upgrade._apply
    monkeypatch.setattr(upgrade, "_apply", cut_short)
    with pytest.raises(KeyboardInterrupt):
        upgrade.upgrade(home)
    assert "assay upgrade" in call(home, "assay", "report", status=2)

    call(home, "assay", "upgrade")
    assert git(home, "rev-parse", "HEAD^{tree}") == git(calm, "rev-parse", "HEAD^{tree}")
    assert (git(home, "rev-list", "--count", "HEAD"), git(home, "status", "--porcelain")) == ("2", "")


def test_a_live_run_a_newer_workspace_and_no_workspace_are_refused(tmp_path):
    assert "not in a workspace" in call(tmp_path, "assay", "upgrade", status=2)
    home = Path(tmp_path, "home")
    workspace.create(home)
    with workspace.lock(home):
        assert "another run is live" in call(home, "assay", "upgrade", status=2)
    assert "already has" in call(home, "assay", "upgrade")
    (home / "frozen/version.py").write_text('VERSION = "0.10.0"\n')
    assert "newer than the installed" in call(home, "assay", "upgrade", status=2)


def test_a_release_candidate_comes_before_its_release(tmp_path):
    home = Path(tmp_path, "home")
    workspace.create(home)
    (home / "frozen/version.py").write_text(f'VERSION = "{VERSION}rc1"\n')
    (home / release.FILE).write_text(release.describe(home).model_dump_json())
    git(home, "commit", "--quiet", "--all", "--message", "A release candidate")

    assert "Upgraded" in call(home, "assay", "upgrade")
    assert release.version_of(home) == VERSION


def test_a_merge_takes_what_only_assay_changed():
    given = {"same": "a", "mine": "a", "theirs": "a", "both": "a", "gone": "a", "agreed": "a"}
    present = given | {"mine": "b", "both": "b", "agreed": "c", "added": "b", "clash": "b"}
    new = {"same": "a", "mine": "a", "theirs": "c", "both": "c", "agreed": "c", "fresh": "c", "clash": "c"}
    found = merge(given, present, new)
    assert (set(found.taken), set(found.conflicts)) == (
        {"theirs", "gone", "agreed", "fresh"},
        {"both", "clash"},
    )
