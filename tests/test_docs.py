import re

import pytest

from agent.record.ledger import Ledger
from benchmarks import figures
from frozen.paths import CODE

PAGES = pytest.mark.parametrize("page", figures.pages(), ids=lambda page: page.name)
NOT_OURS = {"0.6014695"}  # the organisers' published figure


@PAGES
def test_every_quality_figure_comes_from_the_published_runs(page):
    text = page.read_text()
    assert figures.refresh(text) == text, "run `make publish ONLY=figures`"
    assert set(re.findall(r"\b0\.[4-9]\d{3,}", figures.BLOCK.sub("", text))) <= NOT_OURS


@PAGES
def test_every_test_and_page_that_the_docs_name_exists(page):
    tests = "".join(file.read_text() for file in CODE.glob("tests/**/test_*.py"))
    assert [
        name for name in re.findall(r"`(test_\w+_\w+)`", page.read_text()) if f"def {name}(" not in tests
    ] == []
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_no_published_run_holds_data_rows():
    for ledger in figures.PUBLISHED.glob("*/ledger.jsonl"):
        assert Ledger(ledger.parent).finish
        assert not {"submission.csv", "models"} & {path.name for path in ledger.parent.iterdir()}
