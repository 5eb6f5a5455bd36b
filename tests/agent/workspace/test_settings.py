"""A user's own git settings do not break a workspace."""

import os

import pytest

from agent import workspace
from frozen.errors import AssayError
from frozen.git import git, head
from frozen.guard import pins
from tests.e2e.workspaces import awkward_git, call


def test_init_ignores_hooks_signing_and_ignore_rules_and_a_clone_keeps_its_line_ends(tmp_path):
    settings = awkward_git(tmp_path)
    call(tmp_path, "assay", "init", "home", **settings)
    assert "frozen/pins.json" in git(tmp_path / "home", "ls-files")

    call(tmp_path, "git", "-c", "core.hooksPath=/dev/null", "clone", "home", "clone", **settings)
    assert pins.verify(tmp_path / "clone") == pins.digest()


@pytest.mark.skipif(os.geteuid() != 0, reason="giving a folder to another user needs root")
def test_another_owners_workspace_gets_gits_message_and_a_cure_that_works(tmp_path, monkeypatch):
    home = tmp_path / "home"
    workspace.create(home)
    call(tmp_path, "chown", "-R", "12345", home)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    with pytest.raises(AssayError, match="dubious ownership") as refusal:
        head(home)

    for cure in str(refusal.value).split("`")[1::2]:
        call(tmp_path, "sh", "-c", cure, GIT_CONFIG_GLOBAL=str(tmp_path / "gitconfig"))
    assert head(home)
    git(tmp_path, "clone", "--shared", home, "lab")
