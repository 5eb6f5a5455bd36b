"""The last step of finalize: the figures behind the report's charts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frozen.finalize.insights import effects, importance, segments
from frozen.judge.compare.lift import Counted
from frozen.records.final import Final
from frozen.records.insights import Insights
from frozen.scoring.prediction import Predictions
from frozen.training.queue import Queue


def explain(
    queue: Queue, whole: Final, models: dict[str, Predictions], counted: Counted, states: Path
) -> Insights:
    """Return the insights, and word the findings. `models` lead the result, and `states` has the members."""
    data, result = queue.data, whole.model_copy(update=dict(whole.without_suspects or {}))
    insights, used = Insights(effects={}), [name for finding in result.findings for name in finding.columns]
    with _optional("the effects"):
        insights.effects = effects.plot(whole, queue)
    with _optional("the importances"):
        insights.importance = importance.of_columns(queue, result.portfolio, states, first=used)
    with _optional("the segments"):
        insights.segments = segments.against_the_rival(data, result, models, counted)
    return insights


@contextmanager
def _optional(part: str) -> Iterator[None]:
    """Print any error and go on. The look is taken, so no chart may cost the user the result."""
    try:
        yield
    except Exception as error:
        print(f"The report will lack {part}: {error!r}")
