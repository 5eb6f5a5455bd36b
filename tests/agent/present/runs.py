"""Run folders in each state that a report can show."""

import shutil

from agent.library import adopt
from agent.record import calls
from agent.record.events import Asked, Intervention, Lesson, Rejection, Stop
from agent.record.ledger import Ledger
from frozen.contracts import Finding
from frozen.files import append_line, write_json
from frozen.paths import CODE
from frozen.records import insights
from frozen.records.comparison import Lift
from frozen.records.ranking import CurveStep, FittedCurve, Guardrail, Ranking
from tests.agent.record.ledgers import add, comparison, finish, started

HOSTILE = "</pre></title>\"'><img src=missing.png><script>window.ran = true</script>{{ 7 * 7 }}"
PLACES = [
    *("hypothesis", "mechanism", "bottleneck", "warning", "reason", "lesson", "proposal", "objection"),
    *("stop", "notice", "note", "code", "finding", "question", "answer", "prompt", "reply", "model"),
]
IN_CHARTS = ("cell", "column", "segment")


def rich(folder, say=lambda place: f"The {place}"):
    """A finished run with every kind of event. `say` gives the text that a model or a file wrote."""
    ledger = started(folder, researcher="openai")
    data = ledger.start.manifest
    data.simulated, data.caveat = False, say("note")
    data.notices = [say("notice")]
    add(ledger, 0.002, seconds=60)
    add(ledger, None, verdict="leak", reason=say("reason"), tokens=1000, calls=2)
    edited = adopt("fm")
    edited.blocks["train"] += f"# {say('code')}\n"
    notes = {"hypothesis": say("hypothesis"), "mechanism": say("mechanism")}
    notes["prediction"] = "primary on all up by 0.001"
    judged = {"verdict": "confirmed", "came_true": True, "warnings": [say("warning")]}
    repaired = add(ledger, 0.006, candidate=edited, repair=1, notes=notes, seconds=1800, **judged)
    repaired.bottleneck = say("bottleneck")
    repaired.asked = [Asked(question=say("question"), answer=say("answer"))]
    repaired.params["runner"]["device"] = "cuda"
    ledger.append(Lesson(experiment=repaired.name, text=say("lesson"), tokens=200, calls=1))
    ledger.append(
        Rejection(by="critic", hypothesis=say("proposal"), reason=say("objection"), tokens=34, calls=1)
    )
    ledger.append(Intervention(working_tree="edited"))
    add(ledger, -0.004, verdict="worse", seconds=1000)
    add(ledger, 0.005, verdict="inconclusive")
    add(ledger, None, verdict="no-op", notes={"parent": "run-04"})
    ledger.append(Stop(cause="ideas", reason=say("stop")))
    finish(ledger)
    ledger.finish.seconds = 900
    ledger.finish.final.notices = data.notices
    _converse(ledger, say)
    _explain(ledger, say)
    return ledger


def _converse(ledger, say):
    for role, tokens in (("proposer", 600), ("coder", 400), ("reflector", 200), ("critic", 34)):
        reply = calls.Reply(
            text=f"{role}: {say('reply')}",
            model=say("model"),
            input_tokens=tokens,
            output_tokens=0,
            estimated=True,
        )
        call = calls.Call(role=role, prompt=f"{role}: {say('prompt')}", reply=reply)
        append_line(ledger.folder / calls.FILE, call.model_dump_json())


def _explain(ledger, say):
    ledger.finish.final.findings = [Finding(text=say("finding"), columns=[], gain=0.004, expression=[])]
    rates = {say("cell"): 1.4, "検索結果のページで一番上に表示された商品": 1, "$5 to $9\0": 0.6}
    effects = [
        {"cell": cell, "share": 0.3, "rate": rate, "low": rate - 0.1, "high": rate + 0.1}
        for cell, rate in rates.items()
    ]
    gains = {say("segment"): 0.02, "page = search": -0.01}
    parts = [
        {"name": name, "share": 0.5, "gain": gain, "low": gain - 0.005, "high": gain + 0.005}
        for name, gain in gains.items()
    ]
    found = {
        "effects": {say("finding"): effects},
        "formulas": [],
        "importance": {say("column"): 0.25, "price": 0.125},
        "segments": {"window": "test", "rival": "fm_mean", "parts": parts},
    }
    write_json(ledger.folder / insights.FILE, found)


def hostile(folder):
    return rich(folder, lambda place: f"{place}{HOSTILE}{'x' * 200}")


def unfinished(folder):
    ledger = started(folder)
    add(ledger, 0.002)
    return ledger


def sealed(folder):
    ledger = unfinished(folder)
    ledger.append(Stop(cause="ideas", reason="there is no move left"))
    return ledger


def finished(folder, look=1):
    ledger = sealed(folder)
    finish(ledger, look=look)
    return ledger


def with_an_incumbent(folder):
    ledger = finished(folder)
    steps = [CurveStep(first=at, last=at, seen=1 / at, low=0.9 / at, high=1.1 / at) for at in range(1, 9)]
    rails = {"returned": Guardrail(direction="down")}
    curve = FittedCurve(method="shuffled lists", steps=steps)
    manifest, final = ledger.start.manifest, ledger.finish.final
    manifest.has_incumbent = True
    manifest.ranking = Ranking(
        earns="bought", has_position=True, effective_rows=900, curve=curve, guardrails=rails
    )
    final.others["incumbent"], final.gains["incumbent"] = final.others["fm_mean"], comparison(0.005)
    final.lift = {"incumbent": Lift(estimate=0.14, low=0.06, high=0.22, requests=1600)}
    final.guardrails = {"returned": Lift(estimate=0.05, low=0.01, high=0.09)}
    return ledger


def with_a_suspect(folder):
    ledger = finished(folder)
    final, notice = ledger.finish.final, "Column 'km' predicts the label suspiciously well."
    ledger.start.manifest.notices = ledger.experiments[0].result.notices = final.notices = [notice]
    final.without = {"km": {"fm_mean": comparison(0.001)}}
    return ledger


def losing(folder):
    ledger = finished(folder)
    ledger.finish.final.gains["fm_mean"] = comparison(-0.005)
    return ledger


def with_a_withheld_lift(folder):
    ledger = with_an_incumbent(folder)
    final, reason = ledger.finish.final, "The shuffled lists follow production's score, so no lift is given."
    final.lift, final.guardrails, final.withheld, final.notices = {}, {}, reason, [reason]
    del final.gains["incumbent"]
    return ledger


def with_feedback(folder):
    ledger = finished(folder)
    final = ledger.finish.final
    final.feedback_gain, final.without_feedback = comparison(0.006), {"fm_mean": comparison(0.003)}
    return ledger


def unconfined(folder):
    ledger = finished(folder)
    ledger.experiments[0].result.sandbox = "none"
    return ledger


def of_format_1(folder):
    return Ledger(shutil.copytree(CODE / "tests/fixtures/format-1", folder))
