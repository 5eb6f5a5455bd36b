import re
import shutil

import pytest

from agent.record.ledger import Ledger
from benchmarks import figures, publish, tutorial
from frozen.files import write_atomic
from frozen.paths import CODE

PAGES = pytest.mark.parametrize("page", figures.pages(), ids=lambda page: page.name)
NOT_OURS = {"0.6014695"}  # the organisers' published figure


@PAGES
def test_every_quality_figure_comes_from_the_published_runs(page):
    text = page.read_text()
    assert figures.refresh(text) == text, "run `make publish ONLY=figures`"
    typed = (tutorial.BLOCK if page == tutorial.PAGE else figures.BLOCK).sub("", text)
    assert set(re.findall(r"\b0\.[4-9]\d{3,}", typed)) <= NOT_OURS


@PAGES
def test_only_the_trust_page_names_tests_and_they_exist(page):
    tests = "".join(file.read_text() for file in CODE.glob("tests/**/test_*.py"))
    named = re.findall(r"`(test_\w+_\w+)`", page.read_text())
    assert [name for name in named if page.name != "trust.md" or f"def {name}(" not in tests] == []


@PAGES
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], file


def test_no_published_run_holds_data_rows():
    for ledger in figures.PUBLISHED.glob("*/ledger.jsonl"):
        assert Ledger(ledger.parent).finish
        assert not {"submission.csv", "models"} & {path.name for path in ledger.parent.iterdir()}


def test_every_published_block_is_a_link_that_a_copy_of_its_run_follows(tmp_path):
    assert all(block.is_symlink() for block in figures.PUBLISHED.glob("*/candidates/*/*.py"))
    for file in figures.PUBLISHED.glob("*/ledger.jsonl"):
        copy = Ledger(shutil.copytree(file.parent, tmp_path / file.parent.name))
        assert all(copy.candidate(step.candidate).hash == step.candidate for step in copy.steps)


def test_publishing_stores_each_text_once_and_drops_those_that_no_run_uses(tmp_path):
    def publish_run(name, *texts):
        for number, text in enumerate(texts):
            write_atomic(tmp_path / name / f"candidates/c{number}/train.py", text)
        publish.publish(tmp_path / name, tmp_path / "published")
        return sorted(file.read_bytes() for file in (tmp_path / "published" / publish.BLOCK_STORE).iterdir())

    assert publish_run("first", b"a", b"a", b"b") == [b"a", b"b"]
    assert publish_run("second", b"a") == [b"a", b"b"]
    assert publish_run("first", b"c", b"c", b"c") == [b"a", b"c"]

    moved = (tmp_path / "published").rename(tmp_path / "moved")
    assert (moved / "second/candidates/c0/train.py").read_bytes() == b"a"
