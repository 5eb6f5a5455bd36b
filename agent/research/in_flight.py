"""The experiments that have begun and are not yet in the ledger.

They are recorded in the order in which they began, whichever ends first, so every decision follows from the
ledger and this list. The list is kept in the run folder, and a resumed run begins its experiments again.
"""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from agent.record.events import Asked, Change, Experiment, Spent
from agent.record.ledger import Ledger
from agent.research.lab import Lab
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.params import Params, parse_params

FILE = "in_flight.json"


class Attempt(BaseModel):
    number: int
    repair: int
    name: str
    candidate: str
    move: str
    change: Change
    bottleneck: str
    asked: list[Asked]
    lessons: dict[str, str] = {}
    follows: list[str] = []
    params: dict[str, Any]
    spent: Spent
    """What proposing it cost."""


ATTEMPTS = TypeAdapter(list[Attempt])


def saved(ledger: Ledger) -> list[Attempt]:
    file = ledger.folder / FILE
    try:
        attempts = ATTEMPTS.validate_json(file.read_bytes()) if file.exists() else []
    except ValidationError:
        raise AssayError(f"{file} is damaged. Delete it, and its experiments are proposed again") from None
    recorded = {experiment.name for experiment in ledger.all(Experiment)}
    return [attempt for attempt in attempts if attempt.name not in recorded]


class InFlight:
    """Runs experiments side by side, one in each lab, and hands them back in the order that they began."""

    def __init__(self, ledger: Ledger, labs: list[Lab], own: Params) -> None:
        self._ledger, self._labs, self._own = ledger, labs, own
        self._threads = ThreadPoolExecutor(len(labs))
        self._running: dict[str, tuple[Lab, Future[None]]] = {}
        self.attempts = saved(ledger)

    @property
    def has_room(self) -> bool:
        return len(self.attempts) < len(self._labs)

    def add(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self._save()
        self.start()

    def start(self) -> None:
        """Start each attempt that is not running yet, under the limits that the user has set now."""
        for attempt in self.attempts:
            if attempt.name not in self._running:
                busy = [lab for lab, _ in self._running.values()]
                lab = next(lab for lab in self._labs if lab not in busy)
                runner = self._own.runner.changed(seeds=self._own.runner.seeds)
                params = parse_params(attempt.params).changed(runner=runner)
                attempt.params = params.written()
                candidate = self._ledger.candidate(attempt.candidate)
                running = self._threads.submit(lab.run, attempt.name, candidate, params)
                self._running[attempt.name] = lab, running

    def wait_for_oldest(self) -> Experiment:
        """Wait for the oldest experiment to end, and return it. It stays in flight until `drop_oldest`."""
        attempt = self.attempts[0]
        lab, running = self._running[attempt.name]
        running.result()
        fields = attempt.model_dump(exclude={"candidate", "spent"}) | attempt.spent.model_dump()
        return Experiment(**fields, result=lab.judgement(), portfolio=lab.portfolio())

    def drop_oldest(self) -> None:
        del self._running[self.attempts.pop(0).name]
        self._save()

    def close(self) -> None:
        while self._running:
            for lab, _ in self._running.values():
                lab.stop()
            wait([running for _, running in self._running.values()], timeout=0.2)
            self._running = {name: each for name, each in self._running.items() if not each[1].done()}
        self._threads.shutdown()

    def _save(self) -> None:
        if self.attempts:
            write_atomic(self._ledger.folder / FILE, ATTEMPTS.dump_json(self.attempts))
        else:
            (self._ledger.folder / FILE).unlink(missing_ok=True)
