import os

import pytest

from frozen import privacy
from frozen.errors import AssayError


@pytest.fixture
def log(tmp_path):
    before = os.umask(0o022)
    (tmp_path / "logs").mkdir()
    (tmp_path / "home/out").mkdir(parents=True)
    (tmp_path / "logs/log.csv").touch()
    yield tmp_path / "logs/log.csv"
    os.umask(before)


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize(
    ("of_file", "of_folder", "expected"),
    [(0o644, 0o755, 0o644), (0o640, 0o755, 0o640), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600)],
)
def test_new_files_are_as_readable_as_the_log(log, tmp_path, of_file, of_folder, expected):
    log.chmod(of_file)
    log.parent.chmod(of_folder)
    privacy.protect(tmp_path / "home", [log])
    (tmp_path / "home/rows").touch()
    assert mode(tmp_path / "home/rows") == mode(tmp_path / "home/out") & 0o666 == expected


def test_a_log_that_another_group_may_read_is_closed_to_ours(log, tmp_path, monkeypatch):
    log.chmod(0o640)
    monkeypatch.setattr(os, "getegid", lambda: log.stat().st_gid + 1)
    assert privacy.excess([log], tmp_path / "home") == 0o077


def test_a_workspace_stays_private_once_its_log_is_gone(log, tmp_path):
    log.chmod(0o600)
    privacy.protect(tmp_path / "home", [log])
    log.unlink()
    os.umask(0o022)
    privacy.protect(tmp_path / "home", [log])
    (tmp_path / "home/rows").touch()
    assert mode(tmp_path / "home/rows") == 0o600


def test_a_cache_that_others_share_is_refused_for_a_private_log_and_left_as_it_is(log, tmp_path):
    (tmp_path / "cache").mkdir()
    privacy.protect_cache(tmp_path / "cache", tmp_path / "home", [log])
    log.chmod(0o600)
    with pytest.raises(AssayError, match="more people can read than the log"):
        privacy.protect_cache(tmp_path / "cache", tmp_path / "home", [log])
    assert mode(tmp_path / "cache") == 0o755

    (tmp_path / "cache").chmod(0o700)
    privacy.protect_cache(tmp_path / "cache", tmp_path / "home", [log])


def test_runs_on_another_disk_are_closed_though_the_workspace_shares_the_logs_closed_folder(log, tmp_path):
    log.parent.chmod(0o700)
    for folder in (log.parent / "home", tmp_path / "disk"):
        folder.mkdir()
    (log.parent / "home/runs").symlink_to(tmp_path / "disk")
    privacy.protect(log.parent / "home", [log])
    assert mode(tmp_path / "disk") == 0o700
