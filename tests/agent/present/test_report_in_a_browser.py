import shutil
from functools import partial

import pytest

from agent.present import report
from tests.agent.present import runs
from tests.agent.present.browser import launched

pytestmark = pytest.mark.slow
WIDTHS = pytest.mark.parametrize("width", [1280, 375])
STATES = {
    "unfinished": (runs.unfinished, "This run is unfinished"),
    "sealed": (runs.sealed, "assay submit run"),
    "not scored": (partial(runs.finished, look=None), "assay submit run --further-look"),
    "a further look": (partial(runs.finished, look=2), "This is a further look, number 2"),
    "refusals": (runs.rich, "worth an online test"),
    "a harmed guardrail": (runs.with_an_incumbent, "Hold. This model clearly harms a guardrail"),
    "a loss": (runs.losing, "Hold. Do not ship this model: the baseline FM is better"),
    "a withheld lift": (runs.with_a_withheld_lift, "Check first. The shuffled lists follow"),
    "feedback": (runs.with_feedback, "With fresh outcomes it beats"),
    "a suspect": (runs.with_a_suspect, "Do not ship this model until"),
    "no sandbox": (runs.unconfined, "without a sandbox"),
    "format 1": (runs.of_format_1, "the baseline FM"),
    "hostile text": (runs.hostile, runs.HOSTILE),
}

# Whatever reaches beyond the page or scrolls sideways, and a chart's text that is cut off or covered.
MISPLACED = """(() => {
  const box = each => each.getBoundingClientRect(), page = document.documentElement.clientWidth;
  const cross = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
    && a.top < b.bottom - 4 && b.top < a.bottom - 4;
  const found = [...document.querySelectorAll('body *:not(svg *)')].filter(each =>
    box(each).right > page || each.clientWidth && each.scrollWidth > each.clientWidth + 1);
  for (const chart of document.querySelectorAll('svg')) {
    const texts = [...chart.querySelectorAll('text')], plot = chart.querySelector('[id^=axes] path');
    found.push(...texts.filter(each =>
      box(each).left < box(chart).left - 1 || box(each).right > box(chart).right + 1
      || [plot, ...texts].some(other => other !== each && cross(box(each), box(other)))));
  }
  return found.map(each => each.tagName + ' ' + each.textContent.slice(0, 40));
})()"""


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with launched(chromium, tmp_path_factory.mktemp("profile")) as tab:
        yield tab


def unfold(tab, page, width):
    tab.open(page, width)
    tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true), 0")


@WIDTHS
@pytest.mark.parametrize("state", STATES)
def test_every_state_fits_the_screen_and_needs_no_network(tab, tmp_path, state, width):
    make, opening = STATES[state]
    page = report.write(make(tmp_path / "run"))
    unfold(tab, page, width)
    assert opening in tab.evaluate("document.querySelector('header').innerText")
    assert tab.evaluate(MISPLACED) == []
    assert (tab.requests, tab.console) == ([page.as_uri()], [])


def test_a_charts_text_is_readable_on_a_phone(tab, tmp_path):
    unfold(tab, report.write(runs.rich(tmp_path / "run")), 375)
    sizes = "[...document.querySelectorAll('svg text')].map(each => each.getBoundingClientRect().height)"
    assert min(tab.evaluate(sizes)) >= 12


def test_hostile_text_is_shown_whole_and_does_nothing(tab, tmp_path):
    unfold(tab, report.write(runs.hostile(tmp_path / "run")), 375)
    words = tab.evaluate("document.body.innerText")
    assert [place for place in runs.PLACES if f"{place}{runs.HOSTILE}" not in words] == []
    drawn = tab.evaluate("[...document.querySelectorAll('svg text')].map(each => each.textContent).join('')")
    for place in runs.IN_CHARTS:
        assert f"{place}{runs.HOSTILE}{'x' * 200}".replace(" ", "") in drawn.replace(" ", "")
    assert tab.evaluate("[!!window.ran, document.images.length]") == [False, 0]


def test_these_checks_are_able_to_fail(tab, tmp_path):
    chart = '<svg width=50><g id=axes><path d="M0 0"/></g><text y=20>a label that is cut off</text></svg>'
    page = tmp_path / "unescaped.html"
    page.write_text(f"{runs.HOSTILE}<table><td>{'x' * 200}</table>{chart}")
    tab.open(page, 375)
    assert tab.evaluate("[!!window.ran, document.images.length]") == [True, 1]
    assert (tmp_path / "missing.png").as_uri() in tab.requests
    assert tab.console
    assert {"TABLE", "text"} <= {each.split()[0] for each in tab.evaluate(MISPLACED)}
