"""The lines of a ledger. Changing one of these changes the run folder's format: see migrations.py."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from agent.record.migrations import FORMAT, without_retired
from frozen.params import Notes, Params, Search, parse_params
from frozen.records.final import Final
from frozen.records.judgement import Judgement
from frozen.records.manifest import Manifest
from frozen.records.portfolio import Portfolio
from frozen.records.yardsticks import Yardsticks


class Change(StrEnum):
    STARTING_BLOCKS = "starting blocks"
    INHERITED = "inherited"
    DECLARED = "declared"
    PARAMETERS = "parameters"
    LIBRARY_MODEL = "library model"
    EXPRESSIONS = "expressions"
    JOIN = "join"
    NEW_CODE = "new code"


class RejectedBy(StrEnum):
    DECLINED = "declined"
    CRITIC = "critic"
    DUPLICATE = "duplicate"
    OUT_OF_BOUNDS = "out of bounds"
    UNUSABLE_REPLY = "unusable reply"
    FAILED_TRIAL = "failed trial"
    ABANDONED = "abandoned"


class StopCause(StrEnum):
    EXPERIMENTS = "experiments"
    TOKENS = "tokens"
    HOURS = "hours"
    REJECTIONS = "rejections"
    PLATEAU = "plateau"
    IDEAS = "ideas"
    EFFORT = "effort"
    DECLARED = "declared"


class Spent(BaseModel):
    calls: int = 0
    tokens: int = 0
    first_call: int | None = None
    """Where those calls begin in the transcript, from 0. In format 1 they follow those of the line before."""


class Event(Spent):
    seconds: float = 0
    cpu_seconds: float = 0
    """Both are since the line before. The second counts every process of this machine that the run used."""


class Hint(BaseModel):
    """An experiment of an earlier run. Its test score is never part of it."""

    same_data: bool
    hypothesis: str
    verdict: str
    gain: float | None
    lesson: str = ""


class Heirloom(BaseModel):
    candidate: str
    hypothesis: str
    move: str


class Inheritance(BaseModel):
    """What `--from` took from an earlier run."""

    run: str
    candidates: list[Heirloom]
    """The run's first experiments."""
    failed_moves: list[str]
    has_shared_values: bool
    model_written: list[str]
    """The SHA-256 of each of their blocks that a language model wrote."""


class Asked(BaseModel):
    """A language model's question about the data."""

    question: str
    answer: str


class Start(Event):
    kind: Literal["start"] = "start"
    format: int = FORMAT
    version: str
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
    inherited: Inheritance | None = None
    source: str = ""
    """A hash of the spec and its files."""
    tried: list[str] = []
    """The candidates that had been judged on its validation rows before it began."""

    @property
    def caveat(self) -> str:
        return self.manifest.caveat


class Step(Event):
    """Something that ran as a DVC experiment."""

    name: str
    params: dict[str, Any]
    """The params.yaml that it ran with, as written. `settings` is the same, typed."""
    result: Judgement

    @property
    def settings(self) -> Params:
        return parse_params(without_retired(self.params))


class Experiment(Step):
    kind: Literal["experiment"] = "experiment"
    number: int
    repair: int
    """0 for the first attempt. Repairs share its number, and count as one experiment."""
    move: str
    change: Change
    bottleneck: str
    asked: list[Asked] = []
    lessons: dict[str, str] = {}
    """What its proposer had learnt from an earlier experiment, by that one's name."""
    follows: list[str] = []
    """The published methods that its model follows."""
    portfolio: Portfolio | None
    author: str = ""
    """Who made it, if that was outside this run and git knows their name."""

    @property
    def notes(self) -> Notes:
        return self.settings.experiment

    @property
    def candidate(self) -> str:
        return self.result.candidate

    @property
    def is_a_language_models(self) -> bool:
        return not self.move and self.change not in (
            Change.STARTING_BLOCKS,
            Change.INHERITED,
            Change.DECLARED,
        )


class Rejection(Event):
    """A proposal that never ran. It costs tokens but no experiment."""

    kind: Literal["rejection"] = "rejection"
    by: RejectedBy
    hypothesis: str
    reason: str
    asked: list[Asked] = []
    lessons: dict[str, str] = {}


class Lesson(Event):
    """Before Assay 0.3.0, a lesson had a call and a line of its own."""

    kind: Literal["lesson"] = "lesson"
    experiment: str
    text: str


class Intervention(Event):
    kind: Literal["intervention"] = "intervention"
    working_tree: str


class Stop(Event):
    kind: Literal["stop"] = "stop"
    cause: StopCause
    reason: str


class Extension(Event):
    """A larger budget, which lifts any stop before it."""

    kind: Literal["extension"] = "extension"
    max_experiments: int


class Declaration(Event):
    """Experiments that are to be scored on their own, in the same look as the portfolio."""

    kind: Literal["declaration"] = "declaration"
    candidates: dict[str, str]


class Finish(Step):
    kind: Literal["finish"] = "finish"
    candidate: str
    final: Final
    tries: int = 0
    """How many candidates had been judged on its validation rows by then, in this run or not."""


AnyEvent = Start | Experiment | Rejection | Lesson | Intervention | Stop | Extension | Declaration | Finish
EVENT: TypeAdapter[AnyEvent] = TypeAdapter(Annotated[AnyEvent, Field(discriminator="kind")])
