"""params.yaml as one validated model. docs/reference.md describes every key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from frozen.errors import AssayError
from frozen.files import read_yaml

BASELINE, POPULARITY, INCUMBENT = "baseline", "popularity", "incumbent"
STARTING_MODEL: dict[str, JsonValue] = {"loss": "bce"}
PREDICTION = r"^(primary|GAUC|nDCG) on (.+) (up|down) by (\d*\.?\d+(?:e-\d+)?)$"

HASH = r"^c[0-9a-f]{11}$"

Hash = Annotated[str, Field(pattern=HASH)]
Name = Annotated[str, Field(min_length=1)]
"""A candidate's hash, or a DVC experiment's name. Stages see only the hash."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def written(self) -> dict[str, Any]:
        """Return the keys that were set, and no defaults: each is a column in `dvc exp show`."""
        return self.model_dump(exclude_unset=True)

    def changed(self, **keys: Any) -> Self:
        """Return a validated copy with these keys set."""
        return self.model_validate(self.written() | keys)


class Notes(Section):
    hypothesis: str = ""
    parent: str = ""
    mechanism: str = ""
    prediction: Annotated[str, Field(pattern=PREDICTION)] | None = None
    origin: str = "person"


class Runner(Section):
    seeds: int = Field(default=3, ge=2, le=20)
    first_seed: int = Field(default=0, ge=0)
    folds: int | None = Field(default=None, ge=0)
    """How many of the backtest folds a candidate is fitted on, the latest first. By default, all."""
    threads: int = Field(default=1, ge=1)
    device: Literal["cpu", "cuda"] = "cpu"
    jobs: int | None = Field(default=None, ge=1)
    timeout_s: float | None = Field(default=None, gt=0)
    memory_gb: float | None = Field(default=None, gt=0)
    memory_budget_gb: float | None = Field(default=None, gt=0)
    """For all jobs together. It can move scores, so a run records it. `memory_gb` limits one job."""
    scheduler: str | None = None
    allow_unconfined: bool = False

    def placed_by(self, own: "Runner") -> Self:
        """Return these recorded settings, with this user's choice of where code runs and whether confined.

        A run folder may come from anyone, so it decides neither.
        """
        return self.changed(scheduler=own.scheduler, allow_unconfined=own.allow_unconfined)


class Judge(Section):
    control: Name = BASELINE
    champion: Name | None = None
    select_on: Literal["folds", "validation"] = "folds"
    max_jump: float | None = Field(default=None, gt=0, le=1)
    race: Hash | None = None
    """The candidate that may be dropped after a sample. It is named, so that no edit of it inherits that."""
    tries: int | None = Field(default=None, ge=1)
    """This candidate's place among all that were judged on these rows. Outside a run, the judge counts."""


class Ensemble(Section):
    members: list[Name] = []
    fusion: Literal["score", "rank"] = "score"


class Previous(Section):
    """An earlier run's model, as its scores for this test window. `assay run --from` makes the file."""

    run: str
    file: str
    sha256: str


class Finalize(Section):
    submit: bool = False
    further_look: bool = False
    reference: list[Hash] = []
    candidates: dict[str, Hash] = {}
    """Models that are scored in the same look as the portfolio, by the names that the result gives them."""
    previous: Previous | None = None


class Search(Section):
    """The stop rule and the budgets. No stage reads them."""

    rules: Literal["assay", "organisers"] = "assay"
    effort: Literal["quick", "standard", "thorough"] = "standard"
    max_experiments: int = Field(default=20, ge=1)
    min_experiments: int = Field(default=6, ge=0)
    epsilon: float = Field(default=0.0005, ge=0)
    patience: int = Field(default=3, ge=1)
    max_tokens: int = Field(default=1_000_000, ge=1)
    max_hours: float = Field(default=6, gt=0)
    parallel: int = Field(default=1, ge=1, le=32)
    """How many experiments are in flight. It shapes the search, so it never follows the machine."""
    share: Literal["aggregates", "values"] = "aggregates"
    """What a provider may be told of the log."""


class Params(Section):
    dataset: str = "simulated"
    experiment: Notes = Notes()
    model: dict[str, JsonValue] = STARTING_MODEL
    runner: Runner = Runner()
    judge: Judge = Judge()
    ensemble: Ensemble = Ensemble()
    finalize: Finalize = Finalize()
    search: Search = Search()


def load_params(path: Path = Path("params.yaml")) -> Params:
    return parse_params(read_yaml(path))


def parse_params(raw: Any) -> Params:
    try:
        return Params.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"][:2])
        why = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        raise AssayError(f"params.yaml: {key or 'top level'}: {why}") from None
