"""A run's first line: what it begins with, and the check that a resumed run still has all of that."""

from operator import attrgetter
from pathlib import Path

from agent.record import provenance
from agent.record.events import Hint, Start
from agent.record.ledger import readable_runs
from agent.research.lab import Lab
from agent.research.source import PERSON, PLAYBOOK
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.git import head
from frozen.guard import pins
from frozen.judge.looks import tried
from frozen.params import Params
from frozen.version import VERSION

RULES = (
    "runner.seeds",
    "runner.first_seed",
    "runner.folds",
    "runner.threads",
    "runner.device",
    "runner.memory_budget_gb",
    "judge.select_on",
    "ensemble.fusion",
)
MAX_HINTS = 12


def describe(name: str, lab: Lab, params: Params, researcher: str, starting: Candidate) -> Start:
    """Return the first line of a run that begins now, in a lab that has been prepared."""
    manifest = lab.manifest()
    return Start(
        version=VERSION,
        name=name,
        dataset=params.dataset,
        researcher=researcher,
        search=params.search,
        rules={key: attrgetter(key)(params) for key in RULES},
        candidate=starting.hash,
        working_tree=provenance.working_tree(lab.home),
        commit=head(lab.home),
        pins=pins.digest(),
        machine=provenance.machine(),
        manifest=manifest,
        yardsticks=lab.yardsticks(),
        tried=tried.on_these_rows(lab.home, manifest),
        earlier=[]
        if researcher in (PLAYBOOK, PERSON)
        else _hints(lab.home, manifest.digest, params.search.share),
    )


def check_same(before: Start, now: Start, is_finished: bool = False) -> None:
    """Raise if the data or a rule has changed. The budget of experiments may grow.

    A finished run decides nothing more, so its suspects may have been trusted since.
    """
    same_code = before.pins == now.pins
    fixed_now = _fixed(now, same_code)
    for key, value in _fixed(before, same_code).items():
        if fixed_now[key] != value and not (is_finished and key == "`trusted`"):
            raise changed(before.name, key, value, fixed_now[key])


def changed(run: str, key: str, was: object, now: object) -> AssayError:
    return AssayError(
        f"runs/{run} exists, and for it {key} was {was} and is now {now}. "
        "To resume it or see its result, put that back. To start another run, give a new --name"
    )


def _fixed(start: Start, same_code: bool) -> dict[str, object]:
    # Other code may freeze the same log to other bytes, so then the digests cannot be compared.
    data = start.manifest.digest[:12] if same_code else f"{start.manifest.rows:,} rows"
    guardrails = start.manifest.ranking.guardrails if start.manifest.ranking else {}
    return {
        "the data": data,
        "the test window": start.manifest.test_key[:12],
        "`trusted`": start.manifest.trusted,
        "`guardrails`": {name: each.direction for name, each in guardrails.items()},
        "--provider": start.researcher,
        **{
            f"search.{key}": value
            for key, value in start.search.model_dump(exclude={"max_experiments"}).items()
        },
        **start.rules,
    }


def _hints(home: Path, digest: str, share: str) -> list[Hint]:
    """Return hints from this workspace's own runs. Published ones would hand a model the answer."""
    hints = {}
    for ledger in readable_runs(home):
        if ledger.has_shared_values and share != "values":
            continue
        same_data = ledger.start.manifest.digest == digest
        for experiment in ledger.experiments[1:]:
            result, hypothesis = experiment.result, experiment.notes.hypothesis
            if result.valid:
                gain = result.against["control"].gain if same_data else None
                hint = Hint(same_data=same_data, hypothesis=hypothesis, verdict=result.verdict, gain=gain)
                hints[same_data, hypothesis] = hint
    return sorted(hints.values(), key=lambda hint: not hint.same_data)[:MAX_HINTS]
