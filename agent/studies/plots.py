"""The studies' plots, each the text of a stand-alone .svg file. A title may have a second line."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agent.present import drawing
from agent.present.drawing import BLUE, GREY, RED

Point = tuple[float, float]
WIDTH = 720


def intervals(title: str, x_label: str, rows: Sequence[tuple[str, float, float, float]]) -> str:
    """Return a dot and an interval for each (label, value, low, high)."""
    labels, values, lows, highs = zip(*rows, strict=True)
    with drawing.figure(WIDTH, 110 + 26 * len(rows)) as figure:
        axes = _titled(figure, title, x_label)
        axes.hlines(range(len(rows)), lows, highs, color=BLUE)
        axes.plot(values, range(len(rows)), "o", color=BLUE)
        axes.set_yticks(range(len(rows)), labels)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        return drawing.svg(figure)


def scatter(
    title: str,
    x_label: str,
    y_label: str,
    series: Mapping[str, Sequence[Point]],
    callouts: Mapping[str, Point],
) -> str:
    """Return a plot in which each series has a colour and a shape, and each callout names a point."""
    with drawing.figure(WIDTH, 440) as figure:
        axes = _titled(figure, title, x_label)
        axes.set_ylabel(y_label)
        for (name, points), marker, colour in zip(series.items(), cycle("oD"), cycle((BLUE, RED))):
            axes.scatter([x for x, _ in points], [y for _, y in points], marker=marker, c=colour, label=name)
        axes.legend()

        middle = [sum(limits) / 2 for limits in (axes.get_xlim(), axes.get_ylim())]
        for name, (x, y) in callouts.items():
            offset = (60 if x < middle[0] else -60, 30 if y < middle[1] else -30)
            axes.annotate(
                name,
                (x, y),
                offset,
                textcoords="offset points",
                ha="left" if offset[0] > 0 else "right",
                arrowprops={"arrowstyle": "->", "color": GREY, "shrinkB": 5},
            )
        return drawing.svg(figure)


def _titled(figure: Figure, title: str, x_label: str) -> Axes:
    figure.set_layout_engine("constrained", w_pad=0.2, h_pad=0.1)
    figure.suptitle(drawing.printable(title))
    axes = figure.add_subplot(xlabel=x_label)
    axes.grid()
    return axes
