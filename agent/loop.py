"""The research loop. Each step is decided from the ledger and ends in one line of it, so any can resume."""

import shutil
import time
from typing import Any

from agent import library, policy
from agent.display import Display
from agent.events import AnyEvent, Experiment, Finish, Intervention, Lesson, Rejection, Start, Stop
from agent.lab import Lab
from agent.ledger import Ledger
from agent.llm.transcript import Transcript
from agent.playbook import adopt
from agent.provenance import working_tree
from agent.researcher import Exhausted, Proposal, Researcher
from frozen import paths
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.params import BASELINE, Params
from frozen.scoring.verdict import QUARANTINED


class Loop:
    def __init__(
        self,
        ledger: Ledger,
        lab: Lab,
        params: Params,
        researcher: Researcher,
        transcript: Transcript,
        display: Display,
    ) -> None:
        self.ledger, self.lab, self.params, self.display = ledger, lab, params, display
        self.researcher, self.transcript = researcher, transcript
        self._clock = time.monotonic()
        transcript.before_call = self._check_budget

    def search(self) -> None:
        while not self.ledger.all(Stop):
            self._watch_working_tree()
            try:
                self._record(self._follow_up() or self._next())
            except Exhausted as exhausted:
                self._record(Stop(reason=str(exhausted)))

    def finalize(self) -> None:
        """Rerun the champion, from the cache, with the whole portfolio and the test window unsealed."""
        ledger, champion = self.ledger, self.ledger.champion
        reference = [adopt(model) for model in library.REFERENCE]
        for model in reference:
            model.save(ledger.shelf)
        candidate = ledger.candidate(champion.candidate) if champion else reference[0]
        params = self._params(Proposal(candidate, None, "library model", ""))
        if champion:
            params["experiment"] |= {"parent": champion.name, "prediction": champion.notes.prediction}
            params["judge"] |= {key: champion.params["judge"][key] for key in ("control", "tried")}
        params["experiment"] |= {"hypothesis": "The final portfolio", "origin": ledger.start.researcher}
        params["finalize"] = {"reference": [model.hash for model in reference]}
        params["ensemble"]["members"] = policy.members(ledger) or params["finalize"]["reference"]
        params["finalize"] |= self.params.finalize.model_dump(exclude_unset=True) | {"submit": True}
        name = f"{ledger.start.name}-final"
        self.display.begin("The final portfolio")
        self.lab.run(name, candidate, params)
        shutil.copytree(self.lab.folder / paths.FINAL, ledger.folder, dirs_exist_ok=True)
        result, final = self.lab.judgement(), self.lab.final()
        self._record(Finish(name=name, candidate=candidate.hash, params=params, result=result, final=final))

    def _follow_up(self) -> AnyEvent | None:
        """Repair the experiment that has just failed, or draw a lesson from it."""
        last = next(event for event in reversed(self.ledger.events) if not isinstance(event, Intervention))
        if not isinstance(last, Experiment):
            return None
        result = last.result
        # A quarantine is for a person to audit. "Repairing" it would only make the leak smaller.
        broken = result.verdict in ("invalid", "leak") and not result.reason.startswith(QUARANTINED)
        if broken and last.repair < policy.MAX_REPAIRS:
            repaired = self.researcher.repair(self.ledger, self._proposal_of(last), result.reason)
            return None if repaired is None else self._try(repaired, last.number, last.repair + 1)
        lesson = self.researcher.reflect(last) if result.valid else None
        return None if lesson is None else Lesson(experiment=last.name, text=lesson)

    def _next(self) -> AnyEvent:
        if reason := policy.stop_reason(self.ledger):
            return Stop(reason=reason)
        if not self.ledger.experiments:
            starting = self.ledger.candidate(self.ledger.start.candidate)
            return self._try(Proposal(starting, None, "starting blocks", "The starting blocks"), 1, 0)
        self.display.begin("Choosing the next experiment")
        proposal = self.researcher.propose(self.ledger, policy.lead(self.ledger))
        return self._try(proposal, len(self.ledger.experiments) + 1, 0)

    def _try(self, proposal: Proposal | Rejection, number: int, repair: int) -> AnyEvent:
        if isinstance(proposal, Rejection):
            return proposal
        if twin := self._twin(proposal.candidate):
            reason = f"it has the code and params of {twin.name}"
            return Rejection(by="duplicate", hypothesis=proposal.hypothesis, reason=reason)
        name = f"{self.ledger.start.name}-{number:02}" + (f"-repair{repair}" if repair else "")
        params = self._params(proposal)
        params["judge"]["tried"] = number
        proposal.candidate.save(self.ledger.shelf)
        self.display.begin(f"{number}. {proposal.hypothesis}")
        self.lab.run(name, proposal.candidate, params)
        return Experiment(
            number=number,
            repair=repair,
            name=name,
            move=proposal.move,
            change=proposal.change,
            bottleneck=proposal.bottleneck,
            params=params,
            result=self.lab.judgement(),
            portfolio=self.lab.portfolio(),
        )

    def _params(self, proposal: Proposal) -> dict[str, Any]:
        """params.yaml for a proposal. Defaults are left out: each key is a column in `dvc exp show`."""
        parent, own = proposal.parent, self.params.model_dump(exclude_defaults=True)
        person = proposal.change == "starting blocks"
        return {
            "dataset": self.params.dataset,
            "experiment": {
                "hypothesis": proposal.hypothesis,
                "parent": parent.name if parent else BASELINE,
                "mechanism": proposal.mechanism,
                "prediction": proposal.prediction,
                "origin": "person" if person else f"{self.ledger.start.researcher}: {proposal.change}",
            },
            "model": proposal.candidate.params,
            "runner": {"seeds": self.params.runner.seeds, **own.get("runner", {})},
            "judge": own.get("judge", {})
            | {"control": parent.candidate if parent else BASELINE, "select_on": self.params.judge.select_on},
            "ensemble": own.get("ensemble", {}) | {"members": policy.members(self.ledger)},
            "finalize": {"submit": False},
        }

    def _proposal_of(self, experiment: Experiment) -> Proposal:
        notes, candidate = experiment.notes, self.ledger.candidate(experiment.candidate)
        parent = next((e for e in self.ledger.experiments if e.name == notes.parent), None)
        claims = (notes.hypothesis, notes.mechanism, notes.prediction, experiment.bottleneck, experiment.move)
        return Proposal(candidate, parent, experiment.change, *claims)

    def _twin(self, candidate: Candidate) -> Experiment | None:
        settled = (e for e in self.ledger.all(Experiment) if not e.result.retry)
        return next(
            (e for e in settled if self.ledger.candidate(e.candidate).essence == candidate.essence), None
        )

    def _watch_working_tree(self) -> None:
        if pins.verify() != self.ledger.start.pins:
            raise AssayError(
                "frozen/ was pinned again during this run. Undo that, or start a run with a new --name"
            )
        seen = [event.working_tree for event in self.ledger.events if isinstance(event, Start | Intervention)]
        if (now := working_tree(self.lab.home)) != seen[-1]:
            self._record(Intervention(working_tree=now))

    def _check_budget(self) -> None:
        if reason := policy.over_budget(self.ledger, self.transcript.tokens, time.monotonic() - self._clock):
            raise Exhausted(reason)

    def _record(self, event: AnyEvent) -> None:
        event.seconds, self._clock = round(time.monotonic() - self._clock, 1), time.monotonic()
        event.calls = self.transcript.position - sum(earlier.calls for earlier in self.ledger.events)
        event.tokens = self.transcript.tokens - self.ledger.tokens
        self.ledger.append(event)
        self.display.event(event, self.ledger)
