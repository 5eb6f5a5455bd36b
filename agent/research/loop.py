"""The research loop. Each step is decided from the ledger and ends in one line of it, so any can resume."""

import time
from collections.abc import Callable

from agent import library
from agent.record.events import (
    AnyEvent,
    Change,
    Experiment,
    Finish,
    Intervention,
    Lesson,
    RejectedBy,
    Rejection,
    Start,
)
from agent.record.ledger import Ledger
from agent.record.provenance import working_tree
from agent.record.stored import Final
from agent.research import policy, settings
from agent.research.lab import Lab, Observer
from agent.research.llm.transcript import Transcript
from agent.research.researcher import Exhausted, Proposal, Researcher
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.guard import pins
from frozen.params import Params


class Loop:
    def __init__(
        self,
        ledger: Ledger,
        lab: Lab,
        params: Params,
        researcher: Researcher,
        transcript: Transcript,
        observer: Observer,
    ) -> None:
        self.ledger = ledger
        self.lab = lab
        self.params = params
        self.researcher = researcher
        self.transcript = transcript
        self.observer = observer
        self._clock = time.monotonic()
        transcript.before_call = self._check_budget

    def search(self) -> None:
        while not self.ledger.stop:
            self._watch_working_tree()
            try:
                self._record(self._follow_up() or policy.stop(self.ledger) or self._next())
            except Exhausted as exhausted:
                self._record(exhausted.stop)

    def finalize(self, amend: Callable[[Final], Final] = lambda final: final) -> None:
        """Rerun the champion, from the cache, with the whole portfolio and the test window unsealed."""
        ledger = self.ledger
        reference = [library.adopt(model) for model in library.REFERENCE]
        for model in reference:
            model.save(ledger.shelf)

        name = f"{ledger.start.name}-final"
        candidate = ledger.candidate(ledger.champion.candidate) if ledger.champion else reference[0]
        params = settings.for_submission(self.params, ledger, candidate, reference)
        self.observer.begin("The final portfolio")
        self.lab.run(name, candidate, params)
        self.lab.copy_submission(ledger.folder)

        result, final = self.lab.judgement(), amend(self.lab.final())
        written = params.written()
        self._record(Finish(name=name, candidate=candidate.hash, params=written, result=result, final=final))

    def _follow_up(self) -> AnyEvent | None:
        """Repair the experiment that has just failed, or draw a lesson from it."""
        last = next(event for event in reversed(self.ledger.events) if not isinstance(event, Intervention))
        if not isinstance(last, Experiment):
            return None

        if policy.should_repair(last):
            repaired = self.researcher.repair(self.ledger, self._proposal_of(last), last.result.reason)
            return None if repaired is None else self._try(repaired, last.number, last.repair + 1)

        lesson = self.researcher.reflect(self.ledger, last) if last.result.valid else None
        return None if lesson is None else Lesson(experiment=last.name, text=lesson)

    def _next(self) -> AnyEvent:
        inherited, count = self.ledger.start.inherited, len(self.ledger.experiments)
        if inherited and count < len(inherited.candidates):
            heirloom = inherited.candidates[count]
            candidate = self.ledger.candidate(heirloom.candidate)
            proposal = Proposal(
                candidate, self.ledger.champion, Change.INHERITED, heirloom.hypothesis, move=heirloom.move
            )
            return self._run(proposal, count + 1)
        if not count:
            starting = self.ledger.candidate(self.ledger.start.candidate)
            return self._try(Proposal(starting, None, Change.STARTING_BLOCKS, "The starting blocks"), 1)

        self.observer.begin("Choosing the next experiment")
        return self._try(self.researcher.propose(self.ledger, policy.lead(self.ledger)), count + 1)

    def _try(self, proposal: Proposal | Rejection, number: int, repair: int = 0) -> AnyEvent:
        if isinstance(proposal, Rejection):
            return proposal
        twin = self._twin(proposal.candidate)
        if twin:
            reason = f"it has the code and params of {twin.name}"
            return Rejection(by=RejectedBy.DUPLICATE, hypothesis=proposal.hypothesis, reason=reason)
        return self._run(proposal, number, repair)

    def _run(self, proposal: Proposal, number: int, repair: int = 0) -> Experiment:
        name = f"{self.ledger.start.name}-{number:02}" + (f"-repair{repair}" if repair else "")
        params = settings.for_experiment(self.params, self.ledger, proposal)
        proposal.candidate.save(self.ledger.shelf)
        self.observer.begin(f"{number}. {proposal.hypothesis}")
        self.lab.run(name, proposal.candidate, params)

        return Experiment(
            number=number,
            repair=repair,
            name=name,
            move=proposal.move,
            change=proposal.change,
            bottleneck=proposal.bottleneck,
            asked=list(proposal.asked),
            params=params.written(),
            result=self.lab.judgement(),
            portfolio=self.lab.portfolio(),
        )

    def _proposal_of(self, experiment: Experiment) -> Proposal:
        notes = experiment.notes
        by_name = {earlier.name: earlier for earlier in self.ledger.experiments}
        return Proposal(
            self.ledger.candidate(experiment.candidate),
            by_name.get(notes.parent),
            experiment.change,
            hypothesis=notes.hypothesis,
            mechanism=notes.mechanism,
            prediction=notes.prediction,
            bottleneck=experiment.bottleneck,
            move=experiment.move,
            asked=tuple(experiment.asked),
        )

    def _twin(self, candidate: Candidate) -> Experiment | None:
        """An earlier attempt with the same code and params, unless it only ran out of time or memory."""
        for earlier in self.ledger.all(Experiment):
            if (
                not earlier.result.retry
                and self.ledger.candidate(earlier.candidate).essence == candidate.essence
            ):
                return earlier
        return None

    def _watch_working_tree(self) -> None:
        if pins.verify() != self.ledger.start.pins:
            cure = "Undo that, or start a run with a new --name"
            raise AssayError(f"frozen/ was pinned again during this run. {cure}")

        seen = [event.working_tree for event in self.ledger.events if isinstance(event, Start | Intervention)]
        now = working_tree(self.lab.home)
        if now != seen[-1]:
            self._record(Intervention(working_tree=now))

    def _check_budget(self) -> None:
        spent = policy.over_budget(self.ledger, self.transcript.tokens, time.monotonic() - self._clock)
        if spent:
            raise Exhausted(spent.reason, spent.cause)

    def _record(self, event: AnyEvent) -> None:
        now = time.monotonic()
        event.seconds = round(now - self._clock, 1)
        event.calls = self.transcript.position - self.ledger.calls
        event.tokens = self.transcript.tokens - self.ledger.tokens
        self._clock = now

        self.ledger.append(event)
        self.observer.event(event, self.ledger)
