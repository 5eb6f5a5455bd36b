from collections import Counter
from contextlib import suppress

import pytest

from agent import library
from agent.library import adopt
from agent.record.events import Rejection
from agent.record.ledger import Ledger
from agent.research import search_policy
from agent.research.playbook import Playbook
from agent.research.researcher import Exhausted, Lead, edit
from frozen.errors import AssayError
from frozen.params import parse_params
from tests.agent.record.ledgers import add, started


def stops_after(ledger, gains, **spent):
    for count, gain in enumerate(gains, 1):
        add(ledger, gain, **spent)
        stop = search_policy.stop(ledger)
        if stop:
            return count, stop.reason
    return None


def test_by_default_a_plateau_stops_a_run_and_gains_keep_it_going(tmp_path):
    count, reason = stops_after(started(tmp_path / "flat"), [0.001] * 30)
    assert (count, reason) == (6, "the last 3 scored experiments gained no more than 0.0005")
    assert stops_after(started(tmp_path / "late"), [0.001 * min(step, 11) for step in range(30)])[0] == 15
    assert stops_after(started(tmp_path / "endless"), [0.001 * step for step in range(30)])[0] == 20


def test_the_organisers_rule_stops_after_four_and_ignores_crashes(tmp_path):
    params = search_policy.apply_rules(parse_params({"search": {"rules": "organisers"}}))
    assert (params.judge.select_on, params.search.max_experiments) == ("validation", 50)
    rules = params.search.model_dump()
    assert stops_after(started(tmp_path / "a", **rules), [0, 0.001, 0.0015, 0.002, 0.1])[0] == 4
    assert stops_after(started(tmp_path / "b", **rules), [0, None, 0.001, None, 0.0015, 0.002])[0] == 6
    assert stops_after(started(tmp_path / "c", **rules), [0, 0.001, 0.0015, 0.003]) is None


def test_a_thorough_run_is_more_patient_unless_the_user_says_otherwise(tmp_path):
    def stop_of(name, **search):
        rules = search_policy.apply_rules(parse_params({"search": {"effort": "thorough", **search}})).search
        return stops_after(started(tmp_path / name, **rules.model_dump()), [0.001] * 30)[0]

    assert (stop_of("a"), stop_of("b", min_experiments=0), stop_of("c", rules="organisers")) == (12, 7, 4)


def test_each_budget_stops_the_run(tmp_path):
    assert stops_after(started(tmp_path / "a", max_tokens=250), [0] * 9, tokens=100)[0] == 3
    assert stops_after(started(tmp_path / "b", max_hours=1), [0] * 9, seconds=1800)[0] == 2
    assert stops_after(started(tmp_path / "c", max_experiments=5), [0] * 9)[0] == 5


def test_refused_proposals_cost_no_experiment_but_are_bounded(tmp_path):
    add(ledger := started(tmp_path / "r", max_experiments=2), 0)
    for _ in range(search_policy.MAX_REJECTIONS):
        assert search_policy.stop(ledger) is None
        ledger.append(Rejection(by="critic", hypothesis="", reason=""))
    assert search_policy.stop(ledger).reason == "4 proposals in a row were refused"


def test_on_a_plateau_it_explores_more_and_prefers_the_unlike(tmp_path):
    ledger, leads = started(tmp_path / "r"), Counter()
    add(ledger, 0.005)
    assert search_policy.exploration_rate(ledger) == 0.1
    for step in range(20):
        unlike = add(ledger, 0.001 + step * 1e-5, alike=-1)
        parent = search_policy.lead(ledger).parent
        assert parent.candidate in ledger.portfolio.members
        leads["champion" if parent is ledger.champion else "unlike" if parent is unlike else "alike"] += 1
    assert search_policy.exploration_rate(ledger) == 0.7
    assert leads["unlike"] > leads["champion"] > leads["alike"]


def test_a_loser_that_raises_the_portfolio_counts_as_progress(tmp_path):
    ledger = started(tmp_path / "r", min_experiments=0, patience=1)
    add(ledger, 0.01)
    loser = add(ledger, 0.001)
    assert search_policy.stop(ledger).cause == "plateau"
    loser.portfolio.cross_validated["primary"] += 0.002
    assert ledger.added[loser.name] == pytest.approx(0.002) and search_policy.stop(ledger) is None


def test_the_playbook_builds_on_what_worked_and_skips_what_the_data_lacks(tmp_path):
    ledger, played = started(tmp_path / "r", columns=()), {}
    add(ledger, 0, candidate=adopt("fm"))
    with pytest.raises(Exhausted):
        while proposal := Playbook().propose(ledger, Lead(ledger.champion, exploring=False)):
            played[proposal.move] = proposal
            gain = 0.002 * len(played) if proposal.move != "linear-pairwise" else -0.01
            add(ledger, gain, candidate=proposal.candidate, move=proposal.move)
    lacking = {
        move.name for move in library.MOVES if {"context", "user_columns", "findings"} & set(move.needs)
    }
    assert lacking and not lacking & played.keys()
    assert next(iter(played)) == "scan"
    latest = [p for p in played.values() if p.candidate.blocks == adopt("linear").blocks][-1]
    assert latest.candidate.params["sessions"] is True
    assert latest.candidate.params["loss"] == "pointwise"


def played_out(ledger, lead_of_scan, in_portfolio=1, **of_scan):
    """The moves that follow the FM, the scan and the linear model, if each of them fails."""
    add(ledger, 0.001)
    add(ledger, 0.002 + lead_of_scan, candidate=adopt("blend"), move="scan", findings=3, **of_scan)
    members = add(ledger, 0.002, candidate=adopt("linear"), move="linear").portfolio.members
    for name in list(members)[in_portfolio:]:
        del members[name]

    moves = []
    with suppress(Exhausted):
        while True:
            moves.append(Playbook().propose(ledger, Lead(ledger.champion, exploring=False)).move)
            add(ledger, None, move=moves[-1]).portfolio = None
    return moves


def test_once_finds_are_far_ahead_the_playbook_spends_nothing_on_models_without_them(tmp_path):
    assert played_out(started(tmp_path / "r"), 0.05) == ["additive"]
    thorough = played_out(started(tmp_path / "t", effort="thorough"), 0.05)
    assert set(thorough) == {"additive", "forest", "rescan", "blend-recency", "blend-tuned"}


@pytest.mark.parametrize(("left", "is_played"), [(2, False), (60, True)])
def test_a_standard_run_scans_again_only_if_the_residuals_hold_enough(tmp_path, left, is_played):
    assert ("rescan" in played_out(started(tmp_path / "r"), 0.05, unexplained=left)) == is_played


def test_models_without_finds_go_on_while_the_portfolio_wants_them(tmp_path):
    assert {"additive", "stack", "fm-bpr"} <= set(played_out(started(tmp_path / "r"), 0.05, in_portfolio=2))


def test_finds_that_gain_little_crowd_out_no_other_family(tmp_path):
    moves = set(played_out(started(tmp_path / "r", effort="thorough"), 0.0001))
    assert {"gbdt", "fm-bpr", "deepfm"} <= moves and not {"additive", "forest"} & moves


@pytest.mark.parametrize(
    ("blocks", "params"),
    [
        ({"../frozen/scoring/metrics": ""}, {}),
        ({}, {"judge.control": "x"}),
        ({}, {"runner": {}}),
        ({}, {"seed": 7}),
    ],
)
def test_an_edit_outside_the_blocks_and_model_params_is_refused(blocks, params):
    with pytest.raises(ValueError, match="is not"):
        edit(adopt("fm"), blocks, params)


def test_a_torn_last_line_is_dropped_and_an_edited_one_is_named(tmp_path):
    add(ledger := started(tmp_path / "r"), 0.001)
    file = ledger.folder / "ledger.jsonl"
    file.write_bytes(file.read_bytes() + b'{"kind": "exper')
    add(Ledger(ledger.folder), 0.002)
    assert [e.result.transfer for e in Ledger(ledger.folder).experiments] == [0.001, 0.002]
    file.write_text(file.read_text().replace("promising", "confirmed", 1))
    with pytest.raises(AssayError, match="line 2 was edited"):
        Ledger(ledger.folder)
