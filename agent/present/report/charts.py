"""The report's charts. Each is as narrow as a phone, and its labels wrap, so that none is cut off."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from rich.console import Console
from rich.text import Text

from agent.present import drawing, lift
from agent.present.drawing import BLUE, GREY, RED
from agent.present.summary import LABELS
from agent.record.events import Experiment
from frozen.records.comparison import Comparison, Lift
from frozen.records.insights import Effect, Segment
from frozen.records.ranking import Curve, Ranking

WIDTH, LINE, AXIS = 340, 14, 24
"""A phone draws it at about this many pixels, so that text keeps its size."""
LETTER, LETTERS_IN_A_LINE = 7.4, 16
VALUE_WIDTH = 62


class Estimate(NamedTuple):
    label: str
    value: float
    low: float
    high: float
    more_is_better: bool = True

    @property
    def colour(self) -> str:
        if self.low <= 0 <= self.high:
            return GREY
        return BLUE if (self.low > 0) == self.more_is_better else RED


def gains(over: dict[str, Comparison]) -> Markup:
    """Return a chart of the gain over each rival. `over` goes by their names in final.json."""
    found = [(label, over[key]) for key, label in LABELS.items() if key in over]
    return _interval_chart(
        [Estimate(label, each.gain, each.low, each.high) for label, each in found], "{:+.4f}"
    )


def segments(parts: list[Segment]) -> Markup:
    return _interval_chart([Estimate(each.name, each.gain, each.low, each.high) for each in parts], "{:+.4f}")


def guardrails(changes: dict[str, Lift], ranking: Ranking) -> Markup:
    estimates = [
        Estimate(name, each.estimate, each.low, each.high, ranking.guardrails[name].direction == "up")
        for name, each in changes.items()
    ]
    return _interval_chart(estimates, "{:+.1%}", in_percent=True)


def effect(cells: list[Effect]) -> Markup:
    estimates = [Estimate(each.cell, each.rate - 1, each.low - 1, each.high - 1) for each in cells]
    return _interval_chart(estimates, "{:+.0%}", in_percent=True, as_bars=True)


def importance(shares: dict[str, float]) -> Markup:
    estimates = [Estimate(name, share, share, share) for name, share in shares.items()]
    return _interval_chart(estimates, "{:.1%}", in_percent=True, as_bars=True)


def position_curve(curve: Curve) -> Markup:
    steps = curve.steps
    positions = [(step.first + step.last) / 2 for step in steps]
    with drawing.figure(WIDTH, 220) as figure:
        axes = _line_axes(figure, "Position")
        lows, highs = [step.low for step in steps], [step.high for step in steps]
        axes.fill_between(positions, lows, highs, color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(positions, [step.seen for step in steps], "o-", color=BLUE, markersize=4)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return _element(figure, (f"position {lift.positions(step)}: {step.seen:.0%}" for step in steps))


def progress(experiments: list[Experiment]) -> Markup:
    """Return a chart of each experiment's gain over the baseline, by its number."""
    with drawing.figure(WIDTH, 220) as figure:
        axes = _line_axes(figure, "Experiment")
        axes.axhline(0, color=GREY, linewidth=1)
        for experiment in experiments:
            over = experiment.result.against["baseline"]
            colour = Estimate("", over.gain, over.low, over.high).colour
            axes.vlines(experiment.number, over.low, over.high, color=colour)
            axes.plot(experiment.number, over.gain, "o", color=colour)
        axes.set_xlim(0.4, experiments[-1].number + 0.6)
        found = {each.number: each.result.against["baseline"].gain for each in experiments}
        return _element(figure, (f"experiment {number}: {gain:+.4f}" for number, gain in found.items()))


def _line_axes(figure: Figure, counted: str) -> Axes:
    axes = figure.add_axes((0.2, 0.2, 0.77, 0.76), xlabel=counted)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="y")
    return axes


def _interval_chart(
    estimates: Sequence[Estimate], form: str, in_percent: bool = False, as_bars: bool = False
) -> Markup:
    """Return a chart with a row for each estimate: its label, its interval, and its value in `form`."""
    labels = [_wrapped(each.label) for each in estimates]
    heights = np.array([LINE * len(lines) + 9 for lines in labels])
    middles, height = heights.cumsum() - heights / 2, heights.sum() + AXIS
    left = 10 + LETTER * max(line.cell_len for lines in labels for line in lines)

    with drawing.figure(WIDTH, height) as figure:
        axes = figure.add_axes(
            (left / WIDTH, AXIS / height, 1 - (left + VALUE_WIDTH) / WIDTH, 1 - AXIS / height)
        )
        axes.set(ylim=(heights.sum(), 0), yticks=[], xmargin=0.06)
        axes.spines["left"].set_visible(False)
        axes.axvline(0, color=GREY, linewidth=1)
        axes.xaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
        axes.grid(axis="x")
        if in_percent:
            axes.xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")

        for each, lines, middle in zip(estimates, labels, middles, strict=True):
            if as_bars:
                axes.barh(middle, each.value, height=12, color=each.colour, alpha=0.55)
            else:
                axes.plot(each.value, middle, "o", color=each.colour)
            axes.hlines(middle, each.low, each.high, color=each.colour)

            across = 1 - middle / height
            figure.text(0.005, across, "\n".join(line.plain.rstrip() for line in lines), va="center")
            figure.text(0.995, across, form.format(each.value), va="center", ha="right")
        return _element(figure, (_in_words(each, form) for each in estimates))


def _in_words(estimate: Estimate, form: str) -> str:
    value, low, high = (form.format(each) for each in (estimate.value, estimate.low, estimate.high))
    return f"{drawing.printable(estimate.label)}: {value}" + f" ({low} to {high})" * (
        estimate.low < estimate.high
    )


def _wrapped(label: str) -> list[Text]:
    """Return the label's lines, wrapped by the width of the letters, which is double in some scripts."""
    lines = Text(drawing.printable(label)).wrap(Console(), LETTERS_IN_A_LINE, overflow="fold")
    return list(lines)


def _element(figure: Figure, figures: Iterable[str]) -> Markup:
    """Return the figure as SVG, with its figures as a text alternative. Matplotlib escapes its text."""
    opening = Markup('<svg role="img" aria-label="{}"').format(f"A chart. {'; '.join(figures)}.")
    return opening + Markup(drawing.svg(figure, transparent=True).removeprefix("<svg"))
