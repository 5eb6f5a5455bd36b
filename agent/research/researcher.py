"""What a researcher is. It proposes; it never supplies a score, a verdict, a seed or the stop."""

from dataclasses import dataclass, field
from typing import Protocol

from pydantic import JsonValue

from agent.record.events import Asked, Change, Experiment, Rejection, Stop, StopCause
from agent.record.ledger import Ledger
from frozen.candidate import Candidate
from frozen.contracts import SIGNATURES
from frozen.params import Params

HARNESS_KEYS = {*Params.model_fields, "seed", "seeds", "random_state"}


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    parent: Experiment | None
    """The experiment that it changes, which is also its control. With none, that is the baseline."""
    change: Change
    hypothesis: str
    mechanism: str = ""
    prediction: str | None = None
    bottleneck: str = ""
    move: str = ""
    """The playbook's move, if it is one."""
    asked: tuple[Asked, ...] = ()
    lessons: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Pending:
    """An experiment that is running."""

    candidate: Candidate
    move: str
    hypothesis: str


@dataclass(frozen=True)
class Lead:
    """Where the policy wants the next experiment to start."""

    parent: Experiment | None
    exploring: bool
    pending: tuple[Pending, ...] = ()


class Exhausted(Exception):
    """A budget, or the researcher's ideas, ran out. The run goes on to its submission."""

    def __init__(self, reason: str, cause: StopCause = StopCause.IDEAS) -> None:
        super().__init__(reason)
        self.stop = Stop(cause=cause, reason=reason)


class Researcher(Protocol):
    def propose(self, ledger: Ledger, lead: Lead) -> Proposal | Rejection: ...

    def repair(self, ledger: Ledger, failed: Proposal, reason: str) -> Proposal | Rejection | None: ...


def edit(base: Candidate, blocks: dict[str, str], params: dict[str, JsonValue]) -> Candidate:
    """Return `base` with these blocks and params. A param set to None is dropped.

    It is the only way in which a researcher changes anything.
    """
    outside = sorted(blocks.keys() - SIGNATURES.keys() - base.blocks.keys())
    if outside:
        raise ValueError(f"{outside[0][:60]!r} is not one of the six blocks: {', '.join(SIGNATURES)}")
    for key in params:
        if not key.isidentifier() or key in HARNESS_KEYS:
            why = "the other settings and seeds are the harness's"
            raise ValueError(f"{key[:60]!r} is not a model param; {why}")
    if "${" in str(params):
        raise ValueError("a param may not contain ${, which DVC would expand")

    merged = base.params | params
    remaining: dict[str, JsonValue] = {key: value for key, value in merged.items() if value is not None}
    return Candidate(blocks=base.blocks | blocks, params=remaining)
