"""`assay run`: start a run, or resume it under the data and rules that it began with."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent import policy, provenance, report, workspace
from agent.display import Display
from agent.events import Hint, Start
from agent.git import head
from agent.lab import Lab
from agent.ledger import FILE, Ledger, check_name
from agent.llm.researcher import LanguageModel
from agent.llm.transcript import Replay, Transcript
from agent.loop import Loop
from agent.playbook import Playbook
from agent.providers import Provider, connect
from frozen import paths
from frozen.candidate import Candidate
from frozen.data.frozen import Frozen
from frozen.data.presets import resolve
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.params import Params
from frozen.runner.job import check_machine
from frozen.scoring.yardsticks import Yardsticks

RULES = (
    "runner.seeds",
    "runner.first_seed",
    "runner.threads",
    "runner.device",
    "judge.select_on",
    "ensemble.fusion",
)
MAX_HINTS = 12


@dataclass(frozen=True)
class Source:
    """Who proposes."""

    provider: str = "playbook"
    model: str | None = None
    base_url: str | None = None
    command: str | None = None
    transcript: Path | None = None

    def connect(self) -> Provider | None:
        if self.provider == "playbook":
            if self.model or self.base_url or self.command or self.transcript:
                raise AssayError("--model, --base-url, --command and --transcript need a --provider")
            return None
        if self.provider == "replay":
            return Replay(self.transcript)
        return connect(self.provider, self.model, self.base_url, self.command)


def run(home: Path, params: Params, name: str | None, source: Source, display: Display) -> Ledger:
    params = policy.apply_rules(params)
    pins.verify()
    head(home)
    with workspace.lock(home):
        dataset = re.sub(r"[^A-Za-z0-9]+", "-", resolve(params.dataset, home).name).strip("-")[:60] or "run"
        default = dataset if source.provider == "playbook" else f"{dataset}-{source.provider}"
        ledger = Ledger(home / "runs" / check_name(default if name is None else name))
        try:
            _advance(home, ledger, params, source, display)
        finally:
            if ledger.events:
                report.write(ledger)
    return ledger


def _advance(home: Path, ledger: Ledger, params: Params, source: Source, display: Display) -> None:
    began, provider = time.monotonic(), source.connect()
    if provider:
        provider.check()
    starting = Candidate.from_blocks(home / "blocks", params.model)
    check_machine(starting, params.runner)
    display.begin("Freezing the data and training the baseline")
    lab = Lab(home, display.stage)
    lab.prepare({"dataset": params.dataset})
    start = _describe(ledger.folder.name, lab, params, source, starting)
    if ledger.events:
        _check_same(ledger.start, start)
    else:
        starting.save(ledger.shelf)
        ledger.append(start.model_copy(update={"seconds": round(time.monotonic() - began, 1)}))
    for event in ledger.events:
        display.event(event, ledger)

    transcript = Transcript(ledger.folder / "transcript.jsonl", provider, sum(e.calls for e in ledger.events))
    loop = Loop(
        ledger, lab, params, LanguageModel(transcript) if provider else Playbook(), transcript, display
    )
    loop.search()
    if not ledger.finish or (ledger.finish.final.look is None and params.finalize.further_look):
        loop.finalize()


def _describe(name: str, lab: Lab, params: Params, source: Source, starting: Candidate) -> Start:
    # The files' hashes stay out of the ledger: one of them derives from the test labels.
    manifest = Frozen(lab.folder / paths.FROZEN).manifest.model_copy(update={"files": {}})
    settings = params.model_dump()
    return Start(
        name=name,
        dataset=params.dataset,
        researcher=source.provider,
        search=params.search,
        rules={key: settings[key.split(".")[0]][key.split(".")[1]] for key in RULES},
        candidate=starting.hash,
        working_tree=provenance.working_tree(lab.home),
        commit=head(lab.home),
        pins=pins.digest(),
        machine=provenance.machine(),
        manifest=manifest,
        yardsticks=Yardsticks.load(lab.folder / paths.BASELINE),
        earlier=_hints(lab.home, manifest.digest) if source.provider != "playbook" else [],
    )


def _check_same(before: Start, now: Start) -> None:
    def fixed(start: Start) -> dict[str, Any]:
        data = {"the data": start.manifest.digest[:12], "the test window": start.manifest.test_key[:12]}
        search = {f"search.{key}": value for key, value in start.search.model_dump().items()}
        return {
            **data,
            "the pinned code": start.pins,
            "--provider": start.researcher,
            **search,
            **start.rules,
        }

    for key, value in fixed(before).items():
        if (changed := fixed(now)[key]) != value:
            raise AssayError(
                f"runs/{before.name} exists, and for it {key} was {value} and is now {changed}. "
                "To resume it or see its result, put that back. To start another run, give a new --name"
            )


def _hints(home: Path, digest: str) -> list[Hint]:
    """From this workspace's own runs. Published ones would hand a model the answer."""
    hints = {}
    for file in sorted(home.glob(f"runs/*/{FILE}")):
        try:
            ledger = Ledger(file.parent)
        except AssayError:
            continue  # another run's damage is no reason to stop this one
        for experiment in (e for e in ledger.experiments[1:] if e.result.valid):
            same, result = ledger.start.manifest.digest == digest, experiment.result
            gain = result.against["control"].gain if same else None
            hint = Hint(
                same_data=same, hypothesis=experiment.notes.hypothesis, verdict=result.verdict, gain=gain
            )
            hints[same, hint.hypothesis] = hint
    return sorted(hints.values(), key=lambda hint: not hint.same_data)[:MAX_HINTS]
