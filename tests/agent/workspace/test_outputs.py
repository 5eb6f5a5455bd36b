import pytest

from agent.workspace.outputs import Output
from frozen.errors import AssayError
from frozen.git import git

SPEC = "{name: a, log: %s, user: u, item: i, time: t, label: y, split: {valid: -2d, test: -1d}}"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "params.yaml").write_text("dataset: dataset.yaml")
    (tmp_path / "dataset.yaml").write_text(SPEC % '[parts, "days/*.csv", "deep/**/*.tsv"]')
    (tmp_path / ".gitignore").write_text("/.assay/")
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "add", "--all")
    return tmp_path


def write(home, name, text="row_id,score\n"):
    with Output(home, home / name, "dataset.yaml", []).table(lambda header: header[:1] == ["row_id"]) as file:
        file.write_text(text)


def export(home):
    output = Output(home, home / "model", "dataset.yaml", [])
    with output.folder(lambda old: (old / "card").exists(), lambda path: path.name == "card") as new:
        new.mkdir()
        (new / "card").write_text("new")


@pytest.mark.parametrize("name", ["parts/scores.csv", "days/scores.csv", "deep/a.tsv", "deep/a/b/c.tsv"])
def test_a_new_file_that_the_spec_would_read_as_rows_is_refused(home, name):
    with pytest.raises(AssayError, match="a part of the data"):
        write(home, name)
    assert not (home / name).exists()


@pytest.mark.parametrize("name", ["scores.csv", "days/old/scores.csv", "a [b]/#sc*res!.csv "])
def test_an_output_replaces_an_earlier_one_and_git_ignores_it(home, name):
    write(home, name)
    write(home, name, "row_id,score\n0,1\n")
    assert (home / name).read_text() == "row_id,score\n0,1\n"
    assert git(home, "ls-files", "--others", "--exclude-standard") == ""


def test_an_output_that_git_tracks_is_refused(home):
    write(home, "scores.csv")
    git(home, "add", "--force", "scores.csv")
    with pytest.raises(AssayError, match="git rm"):
        write(home, "scores.csv")


def test_a_folder_keeps_the_users_files_links_and_empty_folders(home):
    export(home)
    (home / "model/card").write_text("old")
    (home / "model/code/empty").mkdir(parents=True)
    (home / "model/code/serve.py").write_text("mine")
    (home / "model/latest").symlink_to("code")
    export(home)
    assert [(home / "model" / name).read_text() for name in ("card", "latest/serve.py")] == ["new", "mine"]
    assert (home / "model/code/empty").is_dir() and (home / "model/latest").is_symlink()


def test_a_folder_that_the_log_links_to_is_a_part_of_the_data(home):
    for name in ("parts", "raw"):
        (home / name).mkdir()
    (home / "parts/day2").symlink_to("../raw")
    with pytest.raises(AssayError, match="a part of the data"):
        write(home, "raw/scores.csv")


def test_what_the_user_closed_stays_closed_when_it_is_replaced(home):
    for _ in range(2):
        write(home, "scores.json")
        export(home)
        modes = [(home / name).stat().st_mode & 0o777 for name in ("scores.json", "model")]
        (home / "scores.json").chmod(0o600)
        (home / "model").chmod(0o700)
    assert modes == [0o600, 0o700]
