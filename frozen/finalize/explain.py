"""The last step of finalize: the figures behind the report's charts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.finalize.insights import effects, importance, segments
from frozen.params import Runner
from frozen.records.final import Final
from frozen.records.insights import Insights
from frozen.scoring.prediction import Predictions


def explain(
    data: Dataset,
    result: Final,
    models: dict[str, Predictions],
    kept: dict[str, Array],
    states: Path,
    runner: Runner,
) -> Insights:
    """`models` and `kept` are as for `final.tabulate`, and `states` has the submitted members."""
    insights, used = Insights(effects={}), [name for finding in result.findings for name in finding.columns]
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
