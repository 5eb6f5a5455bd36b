"""The whole search, on simulated logs that hold nothing to find: how often does it claim something?"""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

from agent.library import adopt
from agent.present import markdown
from agent.record.events import AnyEvent
from agent.record.ledger import Ledger
from agent.research import search_policy, start
from agent.research.dvc_lab import warm_workers
from agent.research.llm.transcript import Transcript
from agent.research.loop import Loop
from agent.research.playbook import Playbook
from agent.research.source import PLAYBOOK
from agent.studies import plots
from agent.studies.quick_lab import QuickLab
from agent.studies.rates import rate
from frozen import scratch
from frozen.contracts import Array
from frozen.data.spec.spec import Spec, load_spec
from frozen.files import dump_yaml
from frozen.params import BASELINE, Finalize, Params, Runner
from frozen.records.comparison import Comparison
from frozen.refusal import Verdict
from frozen.scoring.metrics import Lists

USERS, DAYS, ROWS = 150, 10, 3000
FIRST_DAY = pd.Timestamp("2024-03-01")
REDRAWS = 200
SPEC = {
    "name": "nothing",
    "simulated": True,
    "log": "log.parquet",
    "user": "user",
    "item": "item",
    "time": "time",
    "label": "clicked",
    "context": {"page": "category", "price": "number", "list_price": "number", "distance": "number"},
    "folds": ["2024-03-05"],
    "split": {"valid": "2024-03-07", "test": "2024-03-09"},
}


@dataclass(frozen=True)
class World:
    liking: float
    """What being liked adds to an item's logit. The starting model learns that, and nothing else matters."""
    items: int = 8
    shown: int = 5
    has_feedback: bool = False
    """If so, a list's rows come a minute apart, so that lists overlap and outcomes arrive within them."""


KINDS = {
    "Labels are noise": World(0),
    "Half of the items are liked": World(1),
    "Labels are noise, in lists of 20 with `feedback: 0s`": World(0, 30, 20, has_feedback=True),
}


@dataclass(frozen=True)
class Outcome:
    comparisons: list[Comparison]
    """Of each experiment with its control."""
    confirmed: bool
    found: bool
    gain: Comparison
    """The portfolio's over the FM, on test."""
    truth: float


def run(home: Path, logs: int) -> tuple[str, str]:
    """Return the study's table and notes in Markdown, and its plot in SVG."""
    outcomes: dict[str, list[Outcome]] = {kind: [] for kind in KINDS}
    with warm_workers():
        for seed in range(logs):
            kind = list(KINDS)[seed % len(KINDS)]
            outcomes[kind].append(_search(home, KINDS[kind], seed))
            print(f"{seed + 1} of {logs} logs", end="\r", file=sys.stderr)
    outcomes = {kind: runs for kind, runs in outcomes.items() if runs}
    outcomes["All"] = [each for runs in outcomes.values() for each in runs]

    rows, points = [], []
    for kind, runs in outcomes.items():
        rates = {
            "any `confirmed`": rate([each.confirmed for each in runs]),
            "any finding": rate([each.found for each in runs]),
            "the interval covers": rate([each.gain.low <= each.truth <= each.gain.high for each in runs]),
        }
        rows.append((kind, str(len(runs)), *map(str, rates.values())))
        points += [(f"{kind}: {name}".replace("`", ""), *found) for name, found in rates.items()]

    header = (
        "Simulated logs",
        "Runs",
        "Any `confirmed`",
        "Any finding",
        "The test interval covers the truth",
    )
    judged = sum(len(each.comparisons) for each in outcomes["All"])
    notes = f"Each log has {ROWS:,} rows, and the runs judged {judged} experiments. Intervals are 95%."
    plot = plots.intervals("The whole search, with nothing to find\nSimulated", "Share of runs", points)
    return f"{markdown.table(header, rows)}\n\n{notes}", plot


def _search(home: Path, world: World, seed: int) -> Outcome:
    with ExitStack() as stack:
        folder = stack.enter_context(scratch.folder("study"))
        stack.enter_context(patch.dict(os.environ, ASSAY_HOME=str(folder)))
        stack.enter_context(patch.object(search_policy, "RACE_FROM_ROWS", 0))  # as on a large log
        spec, chance = _simulate(folder, world, np.random.default_rng(seed))

        params = Params(dataset=spec.name, runner=Runner(seeds=2), finalize=Finalize(reference=[]))
        starting = adopt("fm")
        lab, ledger = QuickLab(home, folder, spec, params.runner), Ledger(folder / "runs/run")
        starting.save(ledger.shelf)
        ledger.append(start.describe("run", lab, params, PLAYBOOK, starting))
        loop = Loop(ledger, [lab], params, Playbook(), Transcript(folder / "calls", None, 0), _Silence())
        loop.search()
        loop.finalize()

        results, final = [experiment.result for experiment in ledger.experiments], lab.final()
        claims = (
            results[1:] if world.liking else results
        )  # there the starting model really beats the baseline
        scores = pd.read_csv(folder / "submission.csv")["score"].to_numpy()
        return Outcome(
            comparisons=[result.against["control"] for result in claims if result.against],
            confirmed=any(result.verdict is Verdict.CONFIRMED for result in claims),
            found=bool(final.findings),
            gain=final.gains["fm_mean"],
            truth=_true_gain(lab, scores, chance[-len(scores) :]),
        )


def _simulate(folder: Path, world: World, rng: np.random.Generator) -> tuple[Spec, Array]:
    """Return a log in time order whose declared columns mean nothing, and each row's chance of a click."""
    visits, shown = ROWS // world.shown, world.shown
    seconds = np.repeat(np.sort(rng.integers(DAYS * 86_400, size=visits)), shown)
    user = np.repeat(rng.integers(USERS, size=visits), shown)
    item = rng.random((visits, world.items)).argsort(axis=1)[:, :shown].ravel()
    chance = expit(world.liking * (item % 2) + rng.normal(-1, 0.5, USERS)[user])

    log = pd.DataFrame({"user": user, "item": item, "clicked": rng.random(len(item)) < chance})
    fed = {"group": "request", "feedback": "0s"} if world.has_feedback else {}
    if fed:
        log["request"], seconds = np.arange(ROWS) // shown, seconds + np.arange(ROWS) % shown * 60
    log["time"] = FIRST_DAY + pd.to_timedelta(seconds, "s")
    log["page"] = rng.choice(["home", "search", "mail"], len(log))
    log[["price", "list_price", "distance"]] = rng.lognormal(size=(len(log), 3))
    order = np.argsort(seconds, kind="stable")
    log.iloc[order].to_parquet(folder / "log.parquet", index=False)
    (folder / "dataset.yaml").write_text(dump_yaml(SPEC | fed))
    return load_spec(folder / "dataset.yaml"), chance[order]


def _true_gain(lab: QuickLab, scores: Array, chance: Array) -> float:
    """Return the mean gain over the FM, with the test labels drawn afresh. Arrays are in file order."""
    test, rng = lab.data.truth("test"), np.random.default_rng(0)
    fm = lab.experimenter.saved.read_one(BASELINE, "test").seeds
    gains = []
    for _ in range(REDRAWS):
        lists = Lists(test.user, rng.random(len(chance)) < chance[test.row_id], group=test.group)
        baseline = np.mean([lists.evaluate(seed).primary for seed in fm])
        gains.append(lists.evaluate(scores[test.row_id]).primary - baseline)
    return float(np.mean(gains))


class _Silence:
    def begin(self, task: str) -> None: ...

    def stage(self, name: str) -> None: ...

    def say(self, text: str) -> None: ...

    def event(self, event: AnyEvent, ledger: Ledger) -> None: ...
