import html
import re
import shutil
from xml.etree import ElementTree

import pytest

from agent.library import adopt
from agent.present import report
from agent.present.report import svg
from agent.present.report.view import Run
from agent.record.events import Intervention, Lesson, Rejection, Stop
from tests.agent.present.browser import launched
from tests.agent.record.ledgers import add, comparison, finish, metrics, started

HOSTILE = "</pre></title>\"'><img src=missing.png><script>window.ran = true</script>{{ 7 * 7 }}"
PLACES = (
    "hypothesis mechanism bottleneck warning reason lesson proposal objection stop notice table note code"
)


def rich(folder, say=lambda place: f"The {place}"):
    """A finished run with every kind of event. `say` gives the text that a model or a file wrote."""
    ledger = started(folder, researcher="openai")
    data = ledger.start.manifest
    data.simulated, data.caveat = False, say("note")
    data.notices, data.unverified = [say("notice")], [say("table")]
    add(ledger, 0.002, seconds=60)
    add(ledger, None, verdict="leak", reason=say("reason"), tokens=1000, calls=2)
    edited = adopt("fm")
    edited.blocks["train"] += f"# {say('code')}\n"
    notes = {"hypothesis": say("hypothesis"), "mechanism": say("mechanism")}
    notes["prediction"] = "primary on all up by 0.001"
    judged = {"verdict": "confirmed", "came_true": True, "warnings": [say("warning")]}
    repaired = add(ledger, 0.006, candidate=edited, repair=1, notes=notes, seconds=1800, **judged)
    repaired.bottleneck = say("bottleneck")
    repaired.params["runner"]["device"] = "cuda"
    ledger.append(Lesson(experiment=repaired.name, text=say("lesson"), tokens=200, calls=1))
    ledger.append(Rejection(by="critic", hypothesis=say("proposal"), reason=say("objection"), tokens=34))
    ledger.append(Intervention(working_tree="edited"))
    add(ledger, -0.004, verdict="worse", seconds=1000)
    add(ledger, 0.005, verdict="inconclusive")
    add(ledger, None, verdict="no-op", notes={"parent": "run-04"})
    ledger.append(Stop(cause="ideas", reason=say("stop")))
    finish(ledger)
    ledger.finish.seconds = 900
    return ledger


def read(ledger, start="<header>", end="</html>"):
    """The words of a part of the report."""
    page = report.write(ledger).read_text()
    part = page[page.index(start) :].partition(end)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


@pytest.fixture
def ledger(tmp_path):
    return rich(tmp_path / "run")


@pytest.fixture
def hostile(tmp_path):
    return rich(tmp_path / "run", lambda place: f"{place}{HOSTILE}{'x' * 200}")


def test_it_opens_on_the_gain_its_interval_and_its_caveat(ledger):
    opening = read(ledger, end="</header>")
    assert "(The note), the final portfolio beats the baseline FM by 0.0080" in opening
    assert "95% interval +0.0060 to +0.0100" in opening


def test_it_opens_by_admitting_that_the_search_lost_to_the_library(ledger):
    ledger.finish.final.gains["reference"] = comparison(-0.003)
    assert "needs no search, the portfolio is worse : -0.0030" in read(ledger, end="</header>")


def test_costs_are_counted_from_the_ledger(ledger):
    costs = read(ledger, "<dl", "</dl>")
    assert "Experiments 5 1 repair Wall-clock 1 h 2 min Tokens 1,234 3 model calls" in costs
    assert "GPU-hours 0.75 Manual interventions 1" in costs


def test_results_have_validation_test_shift_and_random_exposure(ledger):
    final = ledger.finish.final
    final.final.valid_random, final.final.test_random = metrics(0.41), metrics(0.42)
    final.random_gains = {"fm_mean": comparison(0.02)}
    results = read(ledger, 'id="results"', "</section>")
    assert "Final portfolio 0.5580 0.5620 +0.0040" in results
    assert "Popularity +0.0180 +0.0160 to +0.0200" in results
    assert "Final portfolio 0.4100 0.4200" in results
    assert "five seeds +0.0200 +0.0180 to +0.0220" in results


def test_progress_is_against_the_baseline_and_not_the_parent(ledger):
    assert "#4 Idea 4 +0.0050 +0.0030 to +0.0070" in read(ledger, 'id="progress"', "</section>")


def test_the_tree_branches_off_its_longest_line(ledger):
    line = Run(ledger).line()
    assert [node.experiment and node.experiment.number for node in line] == [None, 1, 2, 4, 5]
    branches = {node.experiment.number: node.branches for node in line if node.branches}
    assert {at: [[n.experiment.number for n in b] for b in each] for at, each in branches.items()} == {
        2: [[3]]
    }


def test_an_experiment_shows_its_claim_its_evidence_and_its_diff(ledger):
    ledger.champion.result.against["control"].windows["fold2"] = -0.001
    card = read(ledger, 'id="experiment-2"', "</article>")
    for expected in (
        "confirmed champion 33% of portfolio",
        "primary on all up by 0.001: came true",
        "Lesson The lesson",
        "Over #1 +0.0040 ( +0.0020 to +0.0060 )",
        "fold1 fold2 fold3 valid #1 +0.0040 -0.0010 +0.0040 +0.0040 baseline +0.0060",
        "Diff against #1: train, params",
        "+# The code",
        '-"step": 1',
        "sandbox: landlock+seccomp",
    ):
        assert expected in card


def test_refusals_include_attempts_that_were_later_repaired(ledger):
    refusals = read(ledger, 'id="refusals"', "</section>")
    assert "leak #2 Idea 2 The reason no-op #5" in refusals
    assert "critic The proposal The objection" in refusals


def test_the_portfolio_labels_its_tuned_figure_in_sample(ledger):
    portfolio = read(ledger, 'id="portfolio"', "</section>")
    assert "0.5565 cross-validated" in portfolio
    assert "0.5570 in-sample" in portfolio
    assert "#2 The hypothesis 33.3% 0.5560 +0.0003" in portfolio
    assert "#1 0.990 0.990 · #3 left out 0.900 0.900 0.900" in portfolio


def test_an_undated_side_table_is_shown_as_unverified(ledger):
    assert "The notice Unverified side table: The table" in read(ledger, 'id="data"')


@pytest.mark.parametrize(
    ("gains", "expected"),
    [([], "no champion yet"), ([None], "No experiment has been scored"), ([0.002], "stands at +0.0020")],
)
def test_an_unfinished_run_has_a_report(tmp_path, gains, expected):
    ledger = started(tmp_path)
    for gain in gains:
        add(ledger, gain)
    words = read(ledger)
    assert "This run is unfinished" in words
    assert expected in words


@pytest.mark.parametrize(
    ("look", "expected"), [(None, "Final portfolio 0.5580 sealed"), (2, "This is a further look, number 2")]
)
def test_a_sealed_test_and_a_further_look_are_labelled(tmp_path, look, expected):
    ledger = started(tmp_path)
    add(ledger, 0.002)
    finish(ledger, look=look)
    assert expected in read(ledger)


def test_a_run_that_fell_back_on_the_library_says_so(ledger):
    ledger.events = [ledger.start, ledger.finish]
    words = read(ledger)
    assert "the portfolio is made of library models" in words
    assert f"{ledger.finish.candidate} 33.3%" in words


def test_an_incumbent_is_in_each_experiments_comparisons(ledger):
    ledger.champion.result.against["incumbent"] = comparison(-0.007)
    assert "Over incumbent -0.0070" in read(ledger, 'id="experiment-2"', "</article>")


def test_a_lost_candidate_costs_only_its_diff(ledger):
    shutil.rmtree(ledger.shelf / ledger.champion.candidate)
    assert "a stored candidate is missing" in read(ledger, 'id="experiment-2"', "</article>")


def test_a_run_without_a_sandbox_says_so_at_the_top(ledger):
    assert "without a sandbox" not in read(ledger)
    ledger.experiments[0].result.sandbox = "none"
    assert "without a sandbox" in read(ledger, end="</header>")


def test_text_from_a_model_or_a_file_stays_text(hostile):
    page = report.write(hostile).read_text()
    assert not re.search("<(img|script)", page)
    for place in PLACES.split():
        assert f"{place}{HOSTILE}" in html.unescape(page)


def test_an_interval_chart_is_to_scale():
    chart = ElementTree.fromstring(
        svg.intervals("A & B\nsimulated", "gain", [(HOSTILE, 2, 1, 4)], {"bar": 3})
    )
    at = {text.text: text.get("x") for text in chart.findall("{*}text")}
    (interval,) = (path.get("d") for path in chart.findall("{*}path[@stroke-width='2']"))
    low, _, high = map(float, re.findall(r"[\d.]+", interval))
    assert (low, high) == pytest.approx((float(at["1"]), float(at["4"])), abs=0.1)
    assert {"A & B", "simulated", "bar", HOSTILE} <= set(at)


def test_a_scatter_rings_its_callout_and_keeps_the_label_inside():
    chart = ElementTree.fromstring(svg.scatter("t", "x", "y", {"s": [(1, 10), (5, 50)]}, {"best": (5, 50)}))
    texts, ring = {text.text: text for text in chart.findall("{*}text")}, chart.find("{*}circle")
    assert float(ring.get("cx")) == pytest.approx(float(texts["5.0"].get("x")), abs=0.1)
    assert float(ring.get("cy")) == pytest.approx(float(texts["50"].get("y")), abs=5)
    assert float(texts["best"].get("x")) < float(ring.get("cx"))


@pytest.mark.slow
def test_a_browser_loads_it_without_errors_or_requests(hostile, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    page, unescaped = report.write(hostile), tmp_path / "unescaped.html"
    unescaped.write_text(HOSTILE)
    with launched(chromium, tmp_path / "profile") as tab:
        for width in (1280, 375):
            tab.open(page, width)
            tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true), 0")
            words = tab.evaluate("document.body.innerText")
            assert all(f"{place}{HOSTILE}" in words for place in PLACES.split())
            assert tab.evaluate("[!!window.ran, document.images.length]") == [False, 0]
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert (tab.requests, tab.console) == ([page.as_uri()], [])

        # The same text, unescaped, trips these checks, so they are able to fail.
        tab.open(unescaped, 1280)
        assert tab.evaluate("[!!window.ran, document.images.length]") == [True, 1]
        assert (tmp_path / "missing.png").as_uri() in tab.requests
        assert tab.console
