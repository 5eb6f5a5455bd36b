import html
import re
import shutil

import pytest

from agent.present import report
from agent.present.report.view import Run
from agent.record import calls
from agent.record.events import Change
from frozen.records.comparison import Lift
from frozen.records.final import Figures
from tests.agent.present import runs
from tests.agent.record.ledgers import add, comparison, finish, metrics, started


def read(ledger, start="<header>", end="</html>"):
    """The words of a part of the report."""
    page = report.write(ledger).read_text()
    part = re.sub(r"<style.*?</style>", "", page[page.index(start) :].partition(end)[0])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


@pytest.fixture
def ledger(tmp_path):
    return runs.rich(tmp_path / "run")


def test_it_opens_on_the_gain_its_interval_and_its_caveat(ledger):
    opening = read(ledger, end="</header>")
    assert "(The note), the final portfolio beats the baseline FM by 0.0080" in opening
    assert "95% interval +0.0060 to +0.0100" in opening


def test_it_leads_with_the_decision_names_both_scores_and_says_the_caveat_once(ledger):
    assert read(ledger, "<h1>", "</h1>").startswith("Test it online. The gain held")
    assert "primary metric is 0.5620 against 0.5540, a change of +1.4%" in read(ledger, end="</header>")
    assert read(ledger).count("The note") == 1


def test_advice_on_the_spec_comes_last_and_is_no_doubt(ledger):
    assert "The notice" not in read(ledger, end="</header>") and "nothing doubtful" in read(
        ledger, end="</header>"
    )
    assert "For whoever edits the spec The notice" in read(ledger, 'id="data"')


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0.01, 0.09, "It failed."),
        (-0.02, 0.07, "It passed, with no clear harm, but a rise of up to 7.0% is not ruled out."),
        (-0.09, -0.01, "It passed, and any harm is ruled out."),
    ],
)
def test_it_says_whether_a_guardrail_passed_and_what_the_lift_assumes(tmp_path, low, high, words):
    ledger = runs.with_an_incumbent(tmp_path)
    ledger.finish.final.guardrails["returned"] = Lift(estimate=(low + high) / 2, low=low, high=high)
    opening = read(ledger, end="</header>")
    assert words in opening and "depends on its position alone" in opening


def test_every_chart_has_its_figures_as_a_text_alternative(ledger):
    page = report.write(ledger).read_text()
    labels = re.findall(r'<svg role="img" aria-label="([^"]*)"', page)
    assert len(labels) == page.count("<svg") and "The cell: +40% (+30% to +50%)" in labels[0]


def test_costs_are_counted_from_the_ledger(ledger):
    costs = read(ledger, '<dl class="costs"', "</dl>")
    assert "Experiments 5 1 repair Wall-clock 1 h 2 min Tokens, estimated 1,234 4 model calls" in costs
    assert "GPU-hours 0.75 Manual interventions 1" in costs


def test_results_have_validation_test_shift_and_random_exposure(ledger):
    final = ledger.finish.final
    final.final.valid_random, final.final.test_random = metrics(0.41), metrics(0.42)
    final.random_gains = {"fm_mean": comparison(0.02)}
    results = read(ledger, 'id="results"', "</section>")
    assert "Final portfolio 0.5580 0.5620 +0.0040" in results
    assert "Popularity +0.0180 +0.0160 to +0.0200" in results
    assert "Final portfolio 0.4100 0.4200" in results
    assert "five seeds +0.0200" in results


def test_it_leads_with_the_best_rival_and_says_what_that_means(ledger):
    assert "worth an online test" in read(ledger, end="</header>")
    for gain, claim, advice in [
        (
            0.001,
            "cannot be told apart from plain LightGBM",
            "does not show that this model is better than plain",
        ),
        (-0.005, "loses to plain LightGBM by 0.0050", "Do not ship this model: plain LightGBM is better"),
    ]:
        ledger.finish.final.gains["trees"] = comparison(gain)
        assert claim in read(ledger, 'id="result"', "</p>")
        opening = read(ledger, end="</header>")
        assert advice in opening and "It beats the baseline FM by 0.0080" in opening


def test_it_gives_the_commands_for_the_runs_state(ledger, tmp_path):
    opening = read(ledger, end="</header>")
    assert "assay export run -o model" in opening
    assert "assay predict new_rows.csv -o scores.csv --name run" in opening
    assert "assay adopt run" in opening

    opening = read(runs.sealed(tmp_path / "shop"), '<dl class="commands"', "</dl>")
    assert "assay submit shop" in opening and "export" not in opening


def test_a_name_in_a_forged_ledger_stays_one_word_of_a_command(ledger):
    ledger.start.name = "a; b"
    assert "assay export 'a; b' -o model" in read(ledger, end="</header>")


def test_it_shows_each_finding_the_columns_and_the_segments(ledger):
    learnt = read(ledger, 'id="learnt"', "</section>")
    for expected in (
        "The finding It is worth +0.0040",
        "The cell +40%",
        "$5 to $9 -40%",
        "The column 25.0% price 12.5%",
    ):
        assert expected in learnt
    assert "1 of 2 parts clearly gain, and 1 clearly lose" in learnt
    assert "The segment +0.0200 page = search -0.0100" in learnt


def test_an_experiment_opens_to_its_own_questions_prompts_and_replies(ledger):
    assert "researcher The model , through openai" in read(ledger, end="</header>")
    card = read(ledger, 'id="experiment-2"', "</article>")
    assert "The question The answer 3 prompts and the replies, 1,200 estimated tokens" in card
    assert re.findall(r"(\w+): The reply", card) == ["proposer", "coder", "reflector"]
    assert re.findall(r"(\w+): The prompt", read(ledger, 'id="refusals"', "</section>")) == ["critic"]


def test_a_damaged_transcript_or_insights_file_costs_only_its_part(ledger):
    for name in (calls.FILE, "insights.json"):
        (ledger.folder / name).write_text("{}\n")
    words = read(ledger)
    assert "Some prompts and replies are not shown" in words and "no readable insights.json" in words


def test_it_says_why_a_champion_is_not_a_member(ledger):
    assert "not a member" not in read(ledger)
    champion = ledger.champion.candidate
    del ledger.portfolio.members[champion]
    assert (
        "not a member: it adds too little to the members, with one of which its scores correlate 0.99"
        in read(ledger)
    )
    ledger.finish.final.dropped[champion] = "it crashed"
    assert "not a member: it was left out of the test: it crashed" in read(ledger)


def test_what_a_language_model_added_is_listed_if_a_member_builds_on_it(ledger):
    for experiment in ledger.experiments:
        experiment.change = Change.NEW_CODE
    del ledger.portfolio.members[ledger.champion.candidate]
    added = read(ledger, "What the language model added", "</ul>")
    assert re.findall(r"#(\d)", added) == ["1", "2", "4"]


def test_an_undated_side_table_of_an_old_run_gets_its_notice(ledger):
    ledger.start.manifest.unverified = ["items.csv"]
    assert "No one has said when items.csv was taken" in read(ledger, end="</header>")


def test_a_notice_stands_once_and_at_the_top(tmp_path):
    ledger = runs.with_a_suspect(tmp_path)
    assert (
        read(ledger).count("suspiciously well")
        == read(ledger, end="</header>").count("suspiciously well")
        == 1
    )


def test_it_leads_with_the_lift_and_the_guardrails_without_the_suspects(tmp_path):
    ledger = runs.with_an_incumbent(tmp_path)
    final, nothing = ledger.finish.final, Lift(estimate=0.02, low=-0.03, high=0.07)
    final.suspects = ["km", "dwell"]
    assert "is withheld" in read(ledger, 'id="result"', "</p>") and "14% more" not in read(ledger)

    changes = {"lift": {"incumbent": nothing}, "guardrails": {"returned": nothing}}
    final.without_suspects = Figures(**dict(final) | changes)
    assert "fitted without 'km' and 'dwell', would earn about 2% more" in read(ledger, 'id="result"', "</p>")
    opening = read(ledger, end="</header>")
    assert "Check first" in opening and "must not rise: +2.0%" in opening and "14%" not in opening


def test_a_run_of_0_2_0_leads_with_its_gains_without_the_suspect(tmp_path):
    headline = read(runs.with_a_suspect(tmp_path), 'id="result"', "</p>")
    assert "fitted without 'km', cannot be told apart from the baseline FM" in headline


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
        "fold1 +0.0040 , fold2 -0.0010 , fold3 +0.0040 , valid +0.0040 Over baseline +0.0060",
        "Diff against #1: train, params",
        "Diff against the starting blocks: train ",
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
    assert "#1 0.99 0.99 · #3 left out 0.90 0.90 0.90" in portfolio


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


def test_text_from_a_model_or_a_file_stays_text(tmp_path):
    page = report.write(runs.hostile(tmp_path)).read_text()
    assert not re.search("<(img|script)", page)
    for place in runs.PLACES:
        assert f"{place}{runs.HOSTILE}" in html.unescape(page)
