"""What a language model was asked and what it said, by the line of the ledger that it led to."""

from agent.record import calls
from agent.record.calls import Call
from agent.record.events import Event, Experiment, Lesson
from agent.record.ledger import Ledger
from frozen.errors import AssayError


class Conversations:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        try:
            self._calls = calls.read_calls(ledger.folder / calls.FILE)
        except AssayError:
            self._calls = []

        self.is_incomplete = len(self._calls) < ledger.calls
        self.models = list(dict.fromkeys(call.reply.model for call in self._calls if call.reply.model))
        self.is_estimated = any(call.reply.estimated for call in self._calls)

    def of(self, event: Event) -> list[Call]:
        before = 0
        for each in self._ledger.events:
            if each is event:
                break
            before += each.calls
        first = before if event.first_call is None else event.first_call
        return self._calls[first : first + event.calls]

    def of_experiment(self, experiment: Experiment) -> list[Call]:
        """Return the calls for an experiment, for its earlier attempts and for the lesson drawn from it."""
        attempts = [each for each in self._ledger.all(Experiment) if each.number == experiment.number]
        lessons = [each for each in self._ledger.all(Lesson) if each.experiment == experiment.name]
        return [call for event in (*attempts, *lessons) for call in self.of(event)]
