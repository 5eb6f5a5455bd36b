"""The loop, against a scripted researcher and a lab that trains nothing."""

import json
import time

import pytest

from agent import library
from agent.record import provenance
from agent.record.events import (
    Change,
    Experiment,
    Extension,
    Intervention,
    Rejection,
    Stop,
    StopCause,
)
from agent.record.ledger import Ledger
from agent.research import in_flight, search_policy
from agent.research.llm.transcript import Transcript
from agent.research.loop import Loop
from agent.research.providers import Reply
from agent.research.researcher import Exhausted, Proposal, edit
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.params import parse_params
from frozen.records.judgement import Judgement
from tests.agent.record import ledgers

DECLINED = Rejection(by="declined", hypothesis="No", reason="No such column.")


class Killed(BaseException):
    pass


class FakeLab:
    """A candidate's params say what becomes of it: a `gain` over the baseline, or a `refusal`."""

    def __init__(self, home, dies_at=None, delays=None):
        self.home = home
        self.dies_at = dies_at
        self.delays = delays or {}
        self.ran = {}

    def stop(self):
        pass

    def run(self, name, candidate, params):
        time.sleep(self.delays.get(name, 0))
        if name == self.dies_at:
            raise Killed
        self.ran[name] = params
        self.candidate = candidate

    def judgement(self):
        known = {"candidate": self.candidate.hash, "sandbox": "fake"}
        if "refusal" in self.candidate.params:
            return Judgement(**known, **self.candidate.params["refusal"])
        gain = self.candidate.params.get("gain", 0)
        against = dict.fromkeys(("control", "baseline"), ledgers.comparison(gain))
        valid = ledgers.metrics(ledgers.FM + gain)
        return Judgement(**known, verdict="promising", valid=valid, against=against, transfer=gain)

    def portfolio(self):
        gain = self.candidate.params.get("gain")
        return None if gain is None else ledgers.portfolio({self.candidate.hash: gain})

    def final(self):
        return ledgers.final(ledgers.portfolio({self.candidate.hash: 0}))

    def copy_submission(self, folder):
        (folder / "submission.csv").touch()


class Scripted:
    """Each idea is a change of params, or a rejection. Each costs one call of 100 tokens."""

    def __init__(self, transcript, ideas, repairs):
        self.transcript = transcript
        self.ideas = ideas
        self.repairs = list(repairs)
        self.repaired = [edit(library.adopt("fm"), {}, each) for each in repairs]

    def propose(self, ledger, lead):
        used = len(ledger.experiments) - 1 + len(ledger.all(Rejection))
        used += sum(each.candidate not in self.repaired for each in lead.pending)
        if used >= len(self.ideas):
            raise Exhausted("no idea is left")
        self.transcript.ask("What next?", {"title": "Proposer"})
        return self._proposal(self.ideas[used], lead.parent)

    def repair(self, ledger, failed, reason):
        return self._proposal(self.repairs.pop(0), failed.parent) if self.repairs else None

    def _proposal(self, idea, parent):
        if isinstance(idea, Rejection):
            return idea.model_copy()
        lessons = {parent.name: "It helps."} if parent else {}
        return Proposal(
            edit(library.adopt("fm"), {}, idea), parent, Change.PARAMETERS, f"Try {idea}", lessons=lessons
        )


class Provider:
    def __init__(self):
        self.calls = 0

    def complete(self, prompt, schema):
        self.calls += 1
        return Reply(text="{}", model="scripted", input_tokens=90, output_tokens=10)


class Silent:
    def begin(self, task):
        pass

    def event(self, event, ledger):
        pass


def loop_over(home, ideas, repairs=(), dies_at=None, own=None, delays=None, **search):
    """A loop that starts the run `r`, or resumes it."""
    ledger = Ledger(home / "r")
    if not ledger.events:
        known = {"pins": pins.digest(), "working_tree": provenance.working_tree(home)}
        ledger = ledgers.started(home / "r", start=known, **search)
    calls = ledger.calls + sum(attempt.spent.calls for attempt in in_flight.saved(ledger))
    transcript = Transcript(ledger.folder / "transcript.jsonl", Provider(), calls)
    researcher = Scripted(transcript, ideas, repairs)
    labs = [FakeLab(home, dies_at, delays) for _ in range(ledger.search.parallel)]
    return Loop(ledger, labs, parse_params(own or {}), researcher, transcript, Silent())


def searched(*arguments, **keywords):
    loop = loop_over(*arguments, **keywords)
    loop.search()
    return loop


def broken(verdict="invalid", reason="It crashed.", **flags):
    return {"refusal": {"verdict": verdict, "reason": reason, **flags}}


def gains(*values):
    return [{"gain": gain, "step": step} for step, gain in enumerate(values)]


def test_each_experiment_is_judged_against_its_parent(tmp_path):
    loop = searched(tmp_path, gains(0.01, 0.02), own={"runner": {"threads": 2}, "judge": {"max_jump": 0.5}})
    first, second, third = loop.ledger.experiments
    assert (first.notes.origin, first.settings.judge.control) == ("person", "baseline")
    assert (third.notes.parent, third.notes.origin) == ("r-02", "playbook: parameters")
    assert third.params["judge"] == {
        "control": second.candidate,
        "select_on": "folds",
        "max_jump": 0.5,
        "tries": 3,
    }
    assert third.params["runner"] == {"seeds": 3, "threads": 2}
    assert third.settings.ensemble.members == [second.candidate, first.candidate]
    assert not any(params.finalize.submit for params in loop.lab.ran.values())
    assert loop.ledger.lessons == {"r-01": "It helps.", "r-02": "It helps."}


def test_a_repair_shares_its_experiments_number(tmp_path):
    loop = searched(tmp_path, [broken()], repairs=gains(0.01))
    assert list(loop.lab.ran) == ["r-01", "r-02", "r-02-repair1"]
    assert [experiment.name for experiment in loop.ledger.experiments] == ["r-01", "r-02-repair1"]
    assert loop.ledger.champion.notes.parent == "r-01"


def test_repairs_are_bounded(tmp_path):
    loop = searched(tmp_path, [broken("leak")], repairs=[broken(reason=str(n)) for n in range(5)])
    assert list(loop.lab.ran)[-1] == f"r-02-repair{search_policy.MAX_REPAIRS}"


@pytest.mark.parametrize("idea", [broken("leak", quarantined=True), broken("no-op")])
def test_a_quarantine_and_a_no_op_are_not_repaired(tmp_path, idea):
    assert list(searched(tmp_path, [idea], repairs=gains(0.01)).lab.ran) == ["r-01", "r-02"]


def test_a_duplicate_is_not_run_unless_its_twin_only_timed_out(tmp_path):
    ideas = [{"gain": 0.01}, {"gain": 0.01}, broken(retry=True), broken(retry=True)]
    loop = searched(tmp_path, ideas)
    [duplicate] = loop.ledger.all(Rejection)
    assert (duplicate.by, duplicate.reason) == ("duplicate", "it has the code and params of r-02")
    assert list(loop.lab.ran) == ["r-01", "r-02", "r-03", "r-04"]


STOPS = {
    StopCause.EXPERIMENTS: (gains(0.01, 0.02, 0.03), {"max_experiments": 3}, 3),
    StopCause.TOKENS: (gains(0.01, 0.02, 0.03), {"max_tokens": 150}, 3),
    StopCause.HOURS: (gains(0.01), {"max_hours": 1e-12}, 1),
    StopCause.REJECTIONS: ([DECLINED] * 9, {}, 1),
    StopCause.PLATEAU: (gains(0.01, 0, 0, 0.02), {"min_experiments": 0, "patience": 2}, 4),
    StopCause.IDEAS: (gains(0.01), {}, 2),
    StopCause.EFFORT: (gains(0.01), {"effort": "quick"}, 1),
}


@pytest.mark.parametrize("cause", [cause for cause in StopCause if cause != StopCause.DECLARED])
def test_every_stop_ends_in_a_submission(tmp_path, cause):
    ideas, search, experiments = STOPS[cause]
    loop = searched(tmp_path, ideas, **search)
    assert [stop.cause for stop in loop.ledger.all(Stop)] == [cause]
    assert len(loop.ledger.experiments) == experiments

    loop.finalize()
    champion, params = loop.ledger.champion, loop.lab.ran["r-final"]
    assert loop.ledger.finish.candidate == champion.candidate
    assert (params.finalize.submit, params.judge) == (True, champion.settings.judge)
    assert (loop.ledger.folder / "submission.csv").exists()
    resources = json.loads((loop.ledger.folder / "final.json").read_text())["resources"]
    assert (resources["tokens"], resources["interventions"]) == (loop.ledger.tokens, 0)


def test_with_no_champion_the_reference_models_are_submitted(tmp_path):
    loop = loop_over(tmp_path, [])
    loop.lab.judgement = lambda: Judgement(candidate=loop.lab.candidate.hash, sandbox="fake", verdict="no-op")
    loop.search()
    loop.finalize()
    reference = [library.adopt(name).hash for name in library.REFERENCE]
    params = loop.lab.ran["r-final"]
    assert params.ensemble.members == params.finalize.reference == reference


@pytest.mark.parametrize("dies_at", ["r-01", "r-02", "r-03"])
def test_a_resumed_run_decides_the_same_and_repeats_no_experiment_or_call(tmp_path, dies_at):
    ideas = [{"gain": 0.01}, DECLINED, {"gain": 0.02}]
    calm = searched(tmp_path / "calm", ideas)

    first = loop_over(tmp_path, ideas, dies_at=dies_at)
    with pytest.raises(Killed):
        first.search()
    second = searched(tmp_path, ideas)

    def decisions(loop):
        return [event.model_dump(exclude={"seconds", "cpu_seconds"}) for event in loop.ledger.events]

    assert decisions(second) == decisions(calm)
    assert [*first.lab.ran, *second.lab.ran] == list(calm.lab.ran)
    assert first.transcript.provider.calls + second.transcript.provider.calls == 3


def test_an_edit_of_the_working_tree_is_noted_once_and_hides_no_repair(tmp_path):
    with pytest.raises(Killed):
        loop_over(tmp_path, [broken()], gains(0.01), dies_at="r-02-repair1").search()
    (tmp_path / "params.yaml").write_text("# my edit")
    ledger = searched(tmp_path, [broken()], gains(0.01)).ledger
    assert len(ledger.all(Intervention)) == 1
    assert ledger.all(Experiment)[-1].name == "r-02-repair1"


def test_other_pins_stop_the_search(tmp_path):
    ledgers.started(tmp_path / "r")
    with pytest.raises(AssayError, match="pinned again"):
        searched(tmp_path, [])


def decided(loop):
    return [event.model_dump(exclude={"seconds", "cpu_seconds"}) for event in loop.ledger.events]


def test_experiments_in_flight_are_recorded_in_order_whichever_ends_first(tmp_path):
    ideas = [{"gain": 0.01}, DECLINED, *gains(0.03, 0.02, 0.04)]
    calm = searched(tmp_path / "calm", ideas, parallel=3)
    assert [each.notes.parent for each in calm.ledger.experiments] == [*["baseline"] * 3, "r-01", "r-02"]
    assert calm.ledger.calls == 5 and not (calm.ledger.folder / in_flight.FILE).exists()
    late_first = searched(tmp_path / "late", ideas, parallel=3, delays={"r-01": 0.2, "r-02": 0.1})
    assert decided(late_first) == decided(calm)


@pytest.mark.parametrize("dies_at", ["r-01", "r-02", "r-03", "r-02-repair1", "r-04"])
def test_with_experiments_in_flight_a_resumed_run_decides_the_same(tmp_path, dies_at):
    ideas, rules = [broken(), *gains(0.01, 0.02)], {"parallel": 2, "max_experiments": 4}
    calm = searched(tmp_path / "calm", ideas, gains(0.05), **rules)
    first = loop_over(tmp_path, ideas, gains(0.05), dies_at=dies_at, **rules)
    with pytest.raises(Killed):
        first.search()
    second = searched(tmp_path, ideas, gains(0.05))
    assert decided(second) == decided(calm) and len(calm.ledger.all(Experiment)) == 5
    assert first.transcript.provider.calls + second.transcript.provider.calls == calm.ledger.calls


def test_an_extension_lifts_a_plateau_and_patience_begins_again(tmp_path):
    ideas, rules = gains(*[0] * 9), {"min_experiments": 0, "patience": 2}
    ledger = searched(tmp_path, ideas, **rules).ledger
    assert (len(ledger.experiments), ledger.stop.cause) == (3, "plateau")
    ledger.append(Extension(max_experiments=30))
    assert len(searched(tmp_path, ideas).ledger.experiments) == 5


class Listed(Scripted):
    def propose(self, ledger, lead):
        return self._proposal(self.ideas[len(ledger.experiments)], lead.parent)


@pytest.mark.parametrize(("ideas", "count"), [((0.01, 0.02), 1), ((-0.01, 0.02, 0.03), 2), ((-0.01,) * 4, 3)])
def test_a_quick_run_skips_the_librarys_fm_and_ends_with_its_first_good_model(tmp_path, ideas, count):
    loop = loop_over(tmp_path, [], effort="quick")
    loop.researcher = Listed(loop.transcript, gains(*ideas), [])
    loop.search()
    loop.finalize()

    ledger = loop.ledger
    assert [each.change for each in ledger.experiments] == [Change.PARAMETERS] * count
    assert ledger.stop.cause == "effort" and ledger.finish.settings.finalize.reference == []
