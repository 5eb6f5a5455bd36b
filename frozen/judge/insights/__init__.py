"""insights.json: what the portfolio learnt, and for whom it is better.

It spells values as the log does, so it is for the report alone. No prompt and no decision reads it.
"""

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
    effects: dict[str, list[Effect]]
    """By each finding's text."""
    importance: dict[str, float]
    """By each column's header, the share of a list's pairs of rows that swap when it is shuffled."""
    segments: Segments


def explain(
    data: Dataset,
    result: Final,
    models: dict[str, Predictions],
    kept: dict[str, Array],
    states: Path,
    runner: Runner,
) -> Insights:
    """`models` and `kept` are as for `final.tabulate`, and `states` has the submitted members."""
    used = [name for finding in result.findings for name in finding.columns]
    return Insights(
        effects=effects.of_findings(data, result.findings),
        importance=importance.of_columns(data, result.portfolio, states, runner, first=used),
        segments=segments.against_the_rival(data, result, models, kept),
    )
