"""The lines of a ledger. Changing one of these changes the run folder's format."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from frozen.data.manifest import Manifest
from frozen.params import Experiment as Notes
from frozen.params import Search
from frozen.scoring.final import FORMAT, Final
from frozen.scoring.judgement import Judgement
from frozen.scoring.portfolio import Portfolio
from frozen.scoring.yardsticks import Yardsticks

Change = Literal["starting blocks", "parameters", "library model", "new code"]


class Event(BaseModel):
    seconds: float = 0
    calls: int = 0
    tokens: int = 0
    """What was spent since the line before."""


class Hint(BaseModel):
    """An experiment of an earlier run. Its test score is never part of it."""

    same_data: bool
    hypothesis: str
    verdict: str
    gain: float | None


class Start(Event):
    kind: Literal["start"] = "start"
    format: int = FORMAT
    name: str
    dataset: str
    researcher: str
    search: Search
    rules: dict[str, Any]
    """The other settings that may not change during the run."""
    candidate: str
    working_tree: str
    """A hash of what a person can change meanwhile."""
    commit: str
    pins: str
    machine: dict[str, str]
    manifest: Manifest
    yardsticks: Yardsticks
    earlier: list[Hint]

    @property
    def caveat(self) -> str:
        return self.manifest.caveat


class Experiment(Event):
    kind: Literal["experiment"] = "experiment"
    number: int
    repair: int
    """0 for the first attempt. Repairs share its number, and count as one experiment."""
    name: str
    move: str
    change: Change
    bottleneck: str
    params: dict[str, Any]
    """The params.yaml that it ran with."""
    result: Judgement
    portfolio: Portfolio | None

    @property
    def notes(self) -> Notes:
        return Notes.model_validate(self.params["experiment"])

    @property
    def candidate(self) -> str:
        return self.result.candidate


class Rejection(Event):
    """A proposal that never ran. It costs tokens but no experiment."""

    kind: Literal["rejection"] = "rejection"
    by: Literal["declined", "critic", "duplicate", "out of bounds", "unusable reply", "abandoned"]
    hypothesis: str
    reason: str


class Lesson(Event):
    kind: Literal["lesson"] = "lesson"
    experiment: str
    text: str


class Intervention(Event):
    kind: Literal["intervention"] = "intervention"
    working_tree: str


class Stop(Event):
    kind: Literal["stop"] = "stop"
    reason: str


class Finish(Event):
    kind: Literal["finish"] = "finish"
    name: str
    candidate: str
    params: dict[str, Any]
    result: Judgement
    final: Final


AnyEvent = Start | Experiment | Rejection | Lesson | Intervention | Stop | Finish
EVENT: TypeAdapter[AnyEvent] = TypeAdapter(Annotated[AnyEvent, Field(discriminator="kind")])
