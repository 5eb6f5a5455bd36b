"""What a job tells its worker, as JSON. Every worker imports this, so it loads no library."""

from typing import Any, NotRequired, TypedDict

LARGEST_SCORE = 1e100
"""Beyond this a score counts as infinite, since its square must still be a number."""
PART_SUFFIX = ".part"
MAX_SERIES, MAX_POINTS, SERIES_NAME = 10, 200, r"^[A-Za-z_][A-Za-z0-9_/]{0,39}$"
IS_FRESH = "fresh"
"""In a file of formulas' values, the note on whether any can hold a fresh outcome."""
SAMPLE = " sample"
"""In the file of a whole history, the column that numbers the rows which the model trains on."""


class Inputs(TypedDict):
    """The paths of the files that a step may read."""

    table: NotRequired[str]
    """A step that scores a stream has none."""
    state: NotRequired[str]
    """The fitted models. A step that has none fits."""
    columns: NotRequired[str]
    """The values of the model's formulas, for the rows to score."""
    whole: NotRequired[str]
    """All of history, for formulas, if `table` has only some users' rows."""
    feed: NotRequired[str]
    """For formulas, the impressions and the outcomes that follow history."""
    parts: NotRequired[str]
    """The folder of what earlier fits on the same history left."""


class StepPlan(TypedDict):
    scratch: str
    inputs: Inputs
    seeds: list[int]
    inspect: bool
    """Whether to write out the features, for the probes."""
    is_sample: NotRequired[bool]
    leaves_parts: NotRequired[bool]
    computes: NotRequired[dict[str, int]]
    """A step that has this loads no block. `table` is a folder, and it computes the formulas for these files,
    each given with its number of variants."""
    variants: NotRequired[int]
    """How many tables of one length lie end to end in `table`, each to be scored without the others."""
    relay: NotRequired["StepPlan"]
    """For a stream, the step that sends the rows and keeps the scores. It loads no block."""


class JobPlan(TypedDict):
    """What all of a job's steps share. In job.json, the list of them stands beside it as `steps`."""

    blocks: dict[str, str]
    params: dict[str, Any]
    threads: int
    device: str
    schema: dict[str, Any]
    """The fields of a `Schema`."""
    libraries: list[str]
    """The modules to import before any step is confined."""
    memory: int
    landlock: int
    """The version of Landlock to confine with, or 0 for none."""


def is_scoring(step: StepPlan) -> bool:
    return "state" in step["inputs"]
