"""insights.json: what the portfolio learnt, and for whom it is better.

It spells values as the log does, so it is for the report alone. No prompt and no decision reads it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.judge.final import Final
from frozen.judge.insights import effects, importance, segments
from frozen.judge.insights.effects import Effect
from frozen.judge.insights.segments import Segments
from frozen.params import Runner
from frozen.scoring.prediction import Predictions

FILE = "insights.json"


class Insights(BaseModel):
    effects: dict[str, list[Effect]] = {}
    """By the text of each finding, and of each of `formulas`."""
    formulas: list[str] = []
    """The features that members were given in their param `expressions`, as sentences."""
    importance: dict[str, float] = {}
    """By each column's header, the share of a list's pairs of rows that swap when it is shuffled."""
    segments: Segments | None = None


def explain(
    data: Dataset,
    result: Final,
    models: dict[str, Predictions],
    kept: dict[str, Array],
    states: Path,
    runner: Runner,
) -> Insights:
    """`models` and `kept` are as for `final.tabulate`, and `states` has the submitted members."""
    insights, used = Insights(), [name for finding in result.findings for name in finding.columns]
    with _optional("the effects"):
        found, given = effects.features(result, data.schema)
        insights.formulas = list(given)
        insights.effects = effects.of_features(data, found | given)
    with _optional("the importances"):
        insights.importance = importance.of_columns(data, result.portfolio, states, runner, first=used)
    with _optional("the segments"):
        insights.segments = segments.against_the_rival(data, result, models, kept)
    return insights


@contextmanager
def _optional(part: str) -> Iterator[None]:
    """The look has been taken by now, so no fault in a chart's figures may cost the user the result."""
    try:
        yield
    except Exception as error:
        print(f"The report will lack {part}: {error!r}")
