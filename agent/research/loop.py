"""The research loop. Each step follows from the ledger and from what is in flight, so any can resume."""

import dataclasses
from contextlib import closing

from agent import library
from agent.record.events import (
    AnyEvent,
    Change,
    Experiment,
    Finish,
    Intervention,
    RejectedBy,
    Rejection,
    Spent,
    Start,
    Stop,
)
from agent.record.ledger import Ledger
from agent.record.provenance import working_tree
from agent.research import search_policy, settings
from agent.research.clock import Clock
from agent.research.in_flight import Attempt, InFlight
from agent.research.lab import Lab, Observer
from agent.research.llm.transcript import Transcript
from agent.research.researcher import Exhausted, Pending, Proposal, Researcher
from frozen.candidate import Candidate
from frozen.errors import AssayError
from frozen.files import write_json
from frozen.guard import pins
from frozen.judge.looks import tried
from frozen.params import Params, Previous


class Loop:
    def __init__(
        self,
        ledger: Ledger,
        labs: list[Lab],
        params: Params,
        researcher: Researcher,
        transcript: Transcript,
        observer: Observer,
        clock: Clock | None = None,
    ) -> None:
        """There is a lab for each experiment that may be in flight."""
        self.ledger = ledger
        self.lab = labs[0]
        self.params = params
        self.researcher = researcher
        self.transcript = transcript
        self.observer = observer
        self._flight = InFlight(ledger, labs, params)
        self._clock = clock or Clock()
        transcript.before_call = self._check_budget

    def search(self) -> None:
        with closing(self._flight):
            self._flight.start()
            while not self.ledger.stop:
                self._watch_working_tree()
                self._step()

    def finalize(self, previous: Previous | None = None) -> None:
        """Rerun the champion, from the cache, with the whole portfolio and the test window unsealed."""
        ledger = self.ledger
        reference = [library.adopt(model) for model in library.REFERENCE]
        for model in reference:
            model.save(ledger.shelf)

        name = f"{ledger.start.name}-final"
        candidate = ledger.candidate(ledger.champion.candidate) if ledger.champion else reference[0]
        params = settings.for_submission(self.params, ledger, candidate, reference, previous)
        self.observer.begin("The final portfolio")
        self.lab.run(name, candidate, params)
        self.lab.copy_submission(ledger.folder)

        result, final = self.lab.judgement(), self.lab.final()
        written = params.written()
        tries = len({*ledger.tried, *tried.on_these_rows(self.lab.home, ledger.start.manifest)})
        self._record(
            Finish(
                name=name, candidate=candidate.hash, params=written, result=result, final=final, tries=tries
            )
        )

    def _step(self) -> None:
        """Begin an experiment if one can begin, and otherwise wait for the oldest."""
        try:
            found = self._follow_up() or search_policy.stop(self.ledger) or self._next()
        except Exhausted as exhausted:
            found = exhausted.stop

        if isinstance(found, Attempt):
            self._flight.add(found)
        elif found and not (isinstance(found, Stop) and self._flight.attempts):
            self._record(found)
        else:
            oldest = self._flight.attempts[0]
            self.observer.begin(f"{oldest.number}. {oldest.params['experiment']['hypothesis']}")
            self._append(self._flight.wait_for_oldest())
            self._flight.drop_oldest()

    def _follow_up(self) -> Attempt | Rejection | None:
        """Repair the experiment that has just failed, if one has."""
        last = next(event for event in reversed(self.ledger.events) if not isinstance(event, Intervention))
        if not isinstance(last, Experiment) or any(
            each.number == last.number for each in self._flight.attempts
        ):
            return None

        if not search_policy.should_repair(last):
            return None
        repaired = self.researcher.repair(self.ledger, self._proposal_of(last), last.result.reason)
        return None if repaired is None else self._try(repaired, last.number, last.repair + 1)

    def _next(self) -> Attempt | Rejection | None:
        ledger, attempts = self.ledger, self._flight.attempts
        count = len({each.number for each in ledger.experiments} | {each.number for each in attempts})
        if not self._flight.has_room or count >= ledger.search.max_experiments:
            return None

        inherited = ledger.start.inherited
        if inherited and count < len(inherited.candidates):
            heirloom = inherited.candidates[count]
            candidate = ledger.candidate(heirloom.candidate)
            proposal = Proposal(
                candidate, ledger.champion, Change.INHERITED, heirloom.hypothesis, move=heirloom.move
            )
            return self._attempt(proposal, count + 1)

        # The library's FM is much like the baseline, so a quick run spends no experiment on it.
        starting = ledger.candidate(ledger.start.candidate)
        if not count and not (ledger.search.effort == "quick" and starting == library.adopt("fm")):
            return self._attempt(Proposal(starting, None, Change.STARTING_BLOCKS, "The starting blocks"), 1)

        self.observer.begin("Choosing the next experiment")
        pending = [
            Pending(ledger.candidate(each.candidate), each.move, each.params["experiment"]["hypothesis"])
            for each in attempts
        ]
        lead = dataclasses.replace(search_policy.lead(ledger), pending=tuple(pending))
        return self._try(self.researcher.propose(ledger, lead), count + 1)

    def _try(self, proposal: Proposal | Rejection, number: int, repair: int = 0) -> Attempt | Rejection:
        if isinstance(proposal, Rejection):
            return proposal
        twin = self._twin(proposal.candidate)
        if twin:
            reason = f"it has the code and params of {twin}"
            return Rejection(
                by=RejectedBy.DUPLICATE,
                hypothesis=proposal.hypothesis,
                reason=reason,
                lessons=proposal.lessons,
            )
        return self._attempt(proposal, number, repair)

    def _attempt(self, proposal: Proposal, number: int, repair: int = 0) -> Attempt:
        proposal.candidate.save(self.ledger.shelf)
        in_flight = [each.candidate for each in self._flight.attempts]
        return Attempt(
            number=number,
            repair=repair,
            name=f"{self.ledger.start.name}-{number:02}" + (f"-repair{repair}" if repair else ""),
            candidate=proposal.candidate.hash,
            move=proposal.move,
            change=proposal.change,
            bottleneck=proposal.bottleneck,
            asked=list(proposal.asked),
            lessons=proposal.lessons,
            follows=library.methods_in(proposal.candidate),
            params=settings.for_experiment(self.params, self.ledger, proposal, in_flight).written(),
            spent=self._unaccounted(),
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
            lessons=experiment.lessons,
        )

    def _twin(self, candidate: Candidate) -> str | None:
        """Return the attempt with the same code and params, unless it only ran out of time or memory."""
        ended = [each for each in self.ledger.all(Experiment) if not each.result.retry]
        names = {each.name: each.candidate for each in ended} | {
            each.name: each.candidate for each in self._flight.attempts
        }
        return next(
            (name for name in names if self.ledger.candidate(names[name]).essence == candidate.essence), None
        )

    def _watch_working_tree(self) -> None:
        if pins.verify() != self.ledger.start.pins:
            cure = "Undo that, or start a run with a new --name"
            raise AssayError(f"frozen/ was pinned again during this run. {cure}")

        seen = [event.working_tree for event in self.ledger.events if isinstance(event, Start | Intervention)]
        now = working_tree(self.lab.home)
        if now != seen[-1]:
            self._record(Intervention(working_tree=now))

    def _check_budget(self) -> None:
        spent = search_policy.over_budget(self.ledger, self.transcript.tokens, self._clock.seconds)
        if spent:
            raise Exhausted(spent.reason, spent.cause)

    def _unaccounted(self) -> Spent:
        """Return the calls that belong neither to a line of the ledger nor to an experiment in flight."""
        in_flight = [attempt.spent for attempt in self._flight.attempts]
        first = self.ledger.calls + sum(each.calls for each in in_flight)
        tokens = self.transcript.tokens - self.ledger.tokens - sum(each.tokens for each in in_flight)
        return Spent(calls=self.transcript.position - first, tokens=tokens, first_call=first)

    def _record(self, event: AnyEvent) -> None:
        self._append(event.model_copy(update=self._unaccounted().model_dump()))

    def _append(self, event: AnyEvent) -> None:
        self._clock.charge(event)
        if isinstance(event, Finish):  # no stage may know the time, or DVC could not cache it
            event.final.resources = self.ledger.resources(event)
            write_json(self.ledger.folder / "final.json", event.final)
        self.ledger.append(event)
        self.observer.event(event, self.ledger)
